name: sample
description: Zürich's cluster
seed: 7
duration: 1m30s
cluster:
  members: 5
  quota: 8GiB
  compaction: off
  flags:
    election-timeout: 1000
    pre-vote: true
workloads:
  - type: pod-churn
    pods: 1000
    rate: 200
  - type: pod-churn
    pods: 1000
    rate: 10
faults:
  - type: kill
    member: m1
    at: 5s
expect:
  - metric: error-rate
    max: 1%
