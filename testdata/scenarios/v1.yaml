# Format version 1, with every field that it was released with. This file is
# frozen: each later etcdbench must load it, and take it to mean the same.
version: 1
name: every-field
description: A sample of the format, not a sensible test.
seed: 18446744073709551615
duration: 2m
warmup: 2s
cluster:
  members: 5
  quota: 8GiB
  compaction: 30s
  flags: {election-timeout: 2000, pre-vote: true}
  zones: {a: [m0, m1], b: [m2, m3], c: m4}
  endpoints: all
  failover-delay: 500ms
  tls: false
workloads:
  - {type: pod-churn, name: pods, at: 1s, for: 100s, pods: 300, rate: 100..2000, clients: 0, size: 4KiB}
  - {type: event-storm, rate: max, clients: 16, ttl: 10m, size: 700, bumps: 30%, events: 1000}
  - {type: lease-heartbeats, nodes: 200, interval: 5s, grace: 40s}
  - {type: crd-report-flood, reports: 50, size: 100kB, rate: 600/m, clients: 0, creates: 0.2}
  - {type: event-storm, rate: {points: [[0s, 10], [5s, 200]]}}
  - {type: event-storm, rate: {csv: v1.csv}}
faults:
  - {type: kill, name: crash, member: leader, at: 10s, for: 5s, every: 30s}
  - {type: pause, member: [a, m4], at: 110s}
expect:
  - {metric: latency.p99, workload: pods, during: crash, min: 1ms, max: 2.5s}
  - {metric: db-size.max, member: m0, max: 1GiB}
  - {metric: error-rate, max: 1%}
  - {metric: throughput, min: 100/s}
  - {metric: leader-changes, min: 1}
