version: 1
name: through-the-api
seed: 322091966
duration: 2s
warmup: 0s
cluster:
  members: 1
  quota: 2GiB
  compaction: 5m
  endpoints: local
  failover-delay: 1s
  encryption: secretbox
  tls: false
workloads:
  - {type: pod-churn, name: pod-churn, at: 0s, via: api, pods: 5, rate: 20/s, clients: 0, size: 2943B}
  - type: event-storm
    name: event-storm
    at: 0s
    via: api
    rate: 10/s
    clients: 0
    ttl: 1h
    size: 650B
    bumps: 25%
    events: 0
    sources: 0
    spam-burst: 0
    spam-refill: 5m
    lease-objects: 1000
    lease-reuse: 0s
  - {type: lease-heartbeats, name: lease-heartbeats, at: 0s, nodes: 5, interval: 1s, grace: 50s, rate: 0/s, clients: 0}
