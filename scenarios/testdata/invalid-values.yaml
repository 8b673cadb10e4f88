version: one
name: ../elsewhere
description: "\e[2J"
seed: -1
duration: 30
cluster:
  members: 8
  quota: 100m
  compaction: 1ms
  failover-delay: [1s]
  tls: maybe
workloads:
  - {type: pod-churn, pods: 0, rate: -5, size: 1GiB}
  - {type: event-storm, events: 1.5, bumps: 25, rate: .inf}
  - type: lease-heartbeats
    nodes: 99999999999999999999
    interval:
