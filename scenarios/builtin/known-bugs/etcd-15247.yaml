# Before 3.4.31 and 3.5.13, a leader whose disk hangs goes on timing the leases, while
# its successor renews them. When the disk is back it revokes them, and their keys go.
# https://github.com/etcd-io/etcd/issues/15247
version: 1
description: Do renewed leases outlive a leader whose disk hangs?
question: Does this etcd have a known bug?
duration: 8s

cluster: {members: 3}

workloads:
  - {type: api-mix, requests: {put: 2, renew: 3}, rate: 200, timeout: 500ms, options: [lease], invalid: none, streams: 0}

faults:
  # Longer than an election and a lease together.
  - {type: stall-disk, member: leader, files: wal, at: 1s, for: 5s}

expect:
  # The bug needs leases, and a successor that renews them.
  - {metric: leases-granted, min: 1}
  - {metric: leader-changes, min: 1}
  - {metric: writes, min: 200}
