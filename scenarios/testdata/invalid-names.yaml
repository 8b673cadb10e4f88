duration: 10s
workloads:
  - {type: pod-churn, name: a}
  - {type: event-storm, name: a}
  - {type: event-storm, name: b.c}
  - {type: event-storm, name: 1}
