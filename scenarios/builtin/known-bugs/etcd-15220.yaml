# Before 3.4.25 and 3.5.8, a progress notice that was asked for can overtake events
# that a watch is still owed. A client that resumes from it has lost them.
# https://github.com/etcd-io/etcd/issues/15220
version: 1
description: Does a progress notice wait for the events before it?
question: Does this etcd have a known bug?
duration: 3s

cluster: {members: 1}

workloads:
  # Watches that start in the past are owed events. None starts in the future, which
  # meets another bug on 3.5.17.
  - {type: api-mix, requests: {put: 1}, rate: 200, keys: 1, options: [revision], edges: 0%, invalid: none, streams: 1, progress: 50}

expect:
  # The bug needs events to be owed.
  - {metric: writes, min: 500}
  - {metric: error-rate, max: 1%}
