duraton: 30s
colour: blue
cluster: {member: 3, endpoints: every}
workloads:
  - {type: event-storm, name: storm, rat: 5}
  - {type: pod_churn}
  - {type: heartbeats}
  - {rate: 5}
  - pod-churn
faults:
  - {type: explode}
