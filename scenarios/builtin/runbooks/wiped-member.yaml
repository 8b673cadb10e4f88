# A member's data is deleted, and it is started again as if nothing had happened. Its
# peers still list it, so etcd refuses: it has forgotten what it had promised them.
#
# See it get further, and panic, with: --set faults.wipe.rejoin=true
#
# Source: https://etcd.io/docs/v2/admin_guide/
# and https://etcd.io/docs/v3.6/op-guide/data_corruption/
# Scaled down: the member is started again after 250ms to 4s, sooner than by a kubelet.
version: 1
question: Do our runbooks work?
description: A member whose data was wiped cannot simply be started again.
duration: 12s

workloads:
  # With many pods, a write that is stuck holds up no later one.
  - {type: pod-churn, pods: 600, rate: 50}

faults:
  - {type: wipe, member: m1, at: 2s}

expect:
  - {metric: crashes, member: m1, min: 3}
  - {metric: members-down.end, min: 1, max: 1}
  - {metric: unavailable, max: 5s}
  - {metric: finding.damaged-data, max: 0}

variants:
  fixed:
    description: Removed from the list of members and added again, it comes back.
    set: [duration=22s, 'faults.1={type: replace-member, name: cure, member: m1, at: 7s}']
    expect:
      - {metric: crashes, member: m1, min: 2}
      - {metric: voters.end, min: 3, max: 3}
      - {metric: members-down.end, max: 0}
      - {metric: unavailable, max: 5s}
      - {metric: finding.damaged-data, max: 0}
