duration: 10s
workloads: [{type: event-storm}]
expect: [{metric: failover, during: kill, max: 1s}]
