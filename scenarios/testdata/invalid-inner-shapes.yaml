duration: 10s
cluster: {flags: [pre-vote], zones: east, endpoints: [all]}
workloads:
  - {type: pod-churn, rate: {points: 5}}
  - {type: pod-churn, rate: {csv: [a.csv]}}
expect: {metric: errors, max: 0}
