# etcd 3.7.4: the first events of a new watch may lack the previous values that it asked
# for. It is a rare race, and likelier on a busy machine. See docs/explore.md.
version: 1
duration: 8s
cluster: {members: 3}
workloads:
  - {type: api-mix, requests: {put: 10}, rate: 50, keys: 1, options: [revision, prev-kv], invalid: none, streams: 30, churn: 100}
