duration: 30s
warmup: 30s
workloads:
  - {type: pod-churn, at: 40s}
  - {type: event-storm, for: 0s}
faults:
  - {type: kill, at: 45s}
  - {type: pause, for: 0}
