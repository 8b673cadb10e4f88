# Every member loses power at once, and with it all that it had not synced. The
# consistency check then looks for each write that was acknowledged.
#
# See writes get lost with: --set cluster.flags.unsafe-no-fsync=true
version: 1
description: Does every acknowledged write survive a loss of power on all members?
question: Is the disk fast enough?
duration: 9s

cluster:
  members: 3

workloads:
  # With many pods, a write that is stuck holds up no later one.
  - {type: pod-churn, pods: 600, rate: 50}

faults:
  - {type: power-loss, name: power, member: all, at: 3s, for: 1s}

expect:
  - {metric: unavailable, during: power, min: 1s}
  - {metric: recovery, during: power, max: 10s}
