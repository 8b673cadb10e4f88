# A slow disk under etcd gives API users no error. They only wait, and for several syncs
# each, since a read too waits for the writes that came before it.
#
# It needs --kube-apiserver.
version: 1
description: What do API users feel when etcd's disks are slow?
question: What do kubectl and the controllers see?
duration: 11s

cluster:
  members: 3

workloads:
  # With many pods, a write that is stuck holds up no later one.
  - {type: pod-churn, via: api, pods: 100, rate: 10}

faults:
  - {type: slow-disk, name: disk, member: all, latency: 100ms, at: 2s, for: 7s}

expect:
  - {metric: api.latency.p50, during: disk, min: 200ms}
  - {metric: api.error-rate, max: 0}
  - {metric: finding.slow-disk, min: 1}
