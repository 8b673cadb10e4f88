duration: 10s
workloads: [{type: pod-churn}]
? name
: x
