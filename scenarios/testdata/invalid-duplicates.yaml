duration: 10s
workloads:
  - {type: pod-churn, rate: 1, "rate": 2}
duration: 20s
