# Four members need three for a majority. Split two and two, neither side may write,
# which is why a fourth member adds nothing to three.
version: 1
description: Do both halves of a cluster of four stop writing when it is split evenly?
question: Which failures does the quorum survive?
duration: 12s

cluster:
  members: 4

workloads:
  # With many pods, a write that is stuck holds up no later one.
  - {type: pod-churn, pods: 600, rate: 50}

faults:
  - {type: partition, name: split, groups: [[m0, m1], [m2, m3]], at: 2s, for: 5s}

expect:
  # Only writes that were already committed can still be answered.
  - {metric: throughput.writes, during: split, max: 3}
  - {metric: unavailable, during: split, min: 4s}
  # With its majority back, the cluster recovers by itself.
  - {metric: recovery, during: split, max: 10s}
