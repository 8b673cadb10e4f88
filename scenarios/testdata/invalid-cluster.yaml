duration: 10s
cluster:
  zones:
    a: [m0, m3]
    b: m0
workloads: [{type: pod-churn}]
faults:
  - {type: kill, member: m7}
  - {type: kill, member: []}
