duration: 10s
workloads: [{type: pod-churn}]
expect: [{metric: happiness, min: 1}]
