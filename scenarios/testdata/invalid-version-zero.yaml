version: 0
duration: 10s
workloads: [{type: pod-churn}]
