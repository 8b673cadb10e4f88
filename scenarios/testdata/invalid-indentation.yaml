duration: 10s
workloads:
  - type: pod-churn
   rate: 5
