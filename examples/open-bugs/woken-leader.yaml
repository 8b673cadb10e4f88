# etcd 3.7.4: a leader that wakes from a pause revokes the leases that its successor has
# renewed. See docs/explore.md.
version: 1
duration: 33s
cluster: {members: 3}
workloads:
  - {type: api-mix, requests: {put: 2, renew: 3}, rate: 200, timeout: 500ms, options: [lease], invalid: none, streams: 0}
faults:
  - {type: pause, member: leader, at: 1s, for: 4500ms, every: 5500ms}
