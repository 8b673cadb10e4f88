version: 1
question: Do our runbooks work?
description: x
duration: 14s

workloads:
  # With many pods, a write that is stuck holds up no later one.
  - {type: pod-churn, pods: 600, rate: 50}

faults:
  - {type: swap-data, member: m1, at: 2s, for: 10s}
