# A crash loop or a failing rollout floods etcd with events. The question is what
# that does to everything else, so node heartbeats run beside it.
#
# Make it worse with: --set workloads.event-storm.rate=5000
version: 1
description: Do node heartbeats stay fast during a storm of events?
question: What do events and leases do to etcd?
duration: 30s
warmup: 2s

cluster:
  members: 3
  # Kubernetes compacts every 5m. This is short so that the run sees it happen.
  compaction: 10s

workloads:
  - type: event-storm
    at: 5s
    for: 15s
    rate: 500    # writes a second: new events, and raised counts of recent ones
    # Kubernetes keeps events for 1h. With a short ttl the run also sees them
    # expire, many at once, since events share their etcd leases.
    ttl: 5s
  - {type: lease-heartbeats, nodes: 500, interval: 10s}

expect:
  - {metric: latency.p99, workload: lease-heartbeats, max: 1s}
  - {metric: error-rate, max: 0.1%}
  - {metric: leases-expired, min: 1}
