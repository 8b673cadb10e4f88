duration: 10s
cluster:
  zones: {leader: [m0], m9: [m1], east one: [m2], empty: []}
workloads: [{type: pod-churn}]
