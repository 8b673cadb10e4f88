version: 1
name: sample
description: "Every workload and fault type of format version 1."
seed: 1
duration: 5s
warmup: 500ms
cluster:
  members: 3
  quota: 2GiB
  compaction: 1s
  flags: {log-level: error}
  endpoints: local
  failover-delay: 1s
  tls: false
workloads:
  - {type: pod-churn, name: pod-churn, at: 0s, pods: 4, rate: 10/s, clients: 0, size: 2943B}
  - {type: event-storm, name: event-storm, at: 0s, rate: 8/s, clients: 0, ttl: 1s, size: 650B, bumps: 25%, events: 0}
  - {type: lease-heartbeats, name: lease-heartbeats, at: 0s, nodes: 3, interval: 1s, grace: 4s}
  - {type: crd-report-flood, name: crd-report-flood, at: 0s, reports: 2, size: 10KiB, rate: 1/s, clients: 0, creates: 10%}
  - {type: list-storm, name: list-storm, at: 0s, resource: pods, rate: 1/s, clients: 0, limit: 3, objects: 0, size: 2943B}
  - type: watch-fanout
    name: watch-fanout
    at: 0s
    resource: pods
    watchers: 2
    slow: 10%
    stall: 1s
    objects: 2
    size: 2943B
    rate: 2/s
    clients: 0
  - type: leader-election
    name: leader-election
    at: 0s
    locks: 1
    candidates: 3
    lease-duration: 900ms
    renew-deadline: 600ms
    retry-period: 300ms
  - {type: contention, name: contention, at: 0s, keys: 1, writers: 2, rate: 4/s, clients: 0, size: 512B}
faults:
  - {type: kill, name: kill, member: follower, at: 1s, for: 500ms}
  - {type: pause, name: pause, member: all, at: 3s, for: 950ms}
expect:
  - {metric: unavailable, during: pause, min: 500ms}
