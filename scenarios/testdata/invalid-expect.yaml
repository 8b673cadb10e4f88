duration: 10s
workloads: [{type: event-storm, name: storm}]
faults: [{type: kill}]
expect:
  - {metric: latency.p95, max: 1s}
  - {max: 1s}
  - {metric: latency.p99}
  - {metric: latency.p99, maximum: 1s}
  - {metric: latency.p99, max: 500}
  - {metric: latency.p99, min: 2s, max: 1s}
  - {metric: latency.p99, min: 1s, max: }
  - {metric: error-rate, max: 5}
  - {metric: errors, max: 1s}
  - {metric: db-size.max, max: 5%}
  - {metric: throughput, min: fast}
  - {metric: errors, workload: event-storm, max: 0}
  - {metric: errors, workload: "", max: 0}
  - {metric: errors, during: pause, max: 0}
  - {metric: errors, member: m0, max: 0}
  - {metric: cpu, member: m3, max: 1s}
  - {metric: cpu, workload: storm, max: 1s}
  - {metric: harness.cpu, during: kill, max: 1s}
  - {metric: failover, max: 1s}
