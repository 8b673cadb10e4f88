x-small: &small {pods: 1, rate: 10}
x-large: &large {pods: &thousand 1000}
name: sample
description: Zürich's cluster
seed: 7
duration: 1m30s
cluster:
  members: 5
  quota: 8GiB
  compaction: off
  flags: {election-timeout: *thousand, pre-vote: true}
workloads:
  - &first
    rate: 200
    <<: [*large, *small]
    type: pod-churn
  - <<: *first
    rate: 10
faults: [{type: kill, member: m1, at: 5s}]
expect: [{metric: error-rate, max: 1%}]
