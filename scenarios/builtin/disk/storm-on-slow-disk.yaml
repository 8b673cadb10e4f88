# Heartbeats and events share one log, so each heartbeat waits for a sync that the
# storm has already begun, and then for its own.
#
# Find the disk at which heartbeats suffer with:
#   etcdbench sweep storm-on-slow-disk --vary faults.disk.latency=5ms,25ms,100ms,200ms,400ms
version: 1
description: Do node heartbeats stay fast during a storm of events on slow disks?
question: Is the disk fast enough?
duration: 6s
warmup: 1s

cluster:
  members: 3

workloads:
  - {type: lease-heartbeats, name: heartbeats, nodes: 500, interval: 10s}
  - {type: event-storm, name: storm, rate: 200}

faults:
  - {type: slow-disk, name: disk, member: all, latency: 25ms}

expect:
  # Kubernetes' objective for a write is a p99 of 1s.
  - {metric: latency.p99, workload: heartbeats, max: 1s}
