version: 1
name: api-report-flood
description: "What do API users feel when reports fill the quota?"
question: "What do kubectl and the controllers see?"
seed: 65697899
duration: 18s
warmup: 0s
drain: "off"
cluster:
  members: 3
  quota: 8MiB
  compaction: 5m
  endpoints: local
  failover-delay: 1s
  tls: false
  auth: false
workloads:
  - type: crd-report-flood
    name: reports
    at: 0s
    via: api
    reports: 10
    size: 100KiB
    rate: 10/s
    clients: 0
    creates: 90%
    max-reports: 0
    large: 0%
    large-size: 1700KiB
    split: 0B
  - {type: lease-heartbeats, name: nodes, at: 0s, via: api, nodes: 20, interval: 5s, grace: 50s, rate: 0/s, clients: 0}
expect:
  - {metric: finding.quota-exceeded, workload: reports, min: 1}
  - {metric: api.status.500, workload: nodes, min: 10}
  - {metric: api.ready-but-failing, min: 5s}
  - {metric: finding.ready-but-failing, min: 1}
