duration: 10s
cluster: 3
workloads:
faults: {type: kill}
expect: [fast]
