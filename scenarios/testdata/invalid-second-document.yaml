duration: 10s
workloads: [{type: pod-churn}]
---
---
duration: 20s
