version: 1
name: in-two-shards
seed: 861210910
duration: 2s
warmup: 0s
cluster:
  members: 3
  quota: 2GiB
  compaction: 5m
  endpoints: local
  failover-delay: 1s
  tls: false
workloads:
  - {type: pod-churn, name: pod-churn, at: 0s, pods: 6, rate: 20/s, clients: 0, size: 2943B}
  - {type: lease-heartbeats, name: lease-heartbeats, at: 0s, nodes: 4, interval: 1s, grace: 50s, rate: 0/s, clients: 0}
