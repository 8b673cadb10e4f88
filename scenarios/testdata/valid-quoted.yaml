%YAML 1.2
# A comment before the document.
---
"version": "1"
name: 'sample'  # A comment after a value.
description: >-
  Zürich's
  cluster
seed: "7"
duration: 90 s
cluster: {members: "5", quota: 8 Gi, compaction: "off", tls: no, flags: {--election-timeout: "1000", pre-vote: "true"}}
workloads:
- {type: pod-churn, pods: 1_000, rate: 200/s}
- {type: !!str pod-churn, name: pod-churn-2, pods: "01000", rate: 600/m}
faults:
- {type: kill, member: [m1], at: 5000ms}
expect:
- {metric: error-rate, max: "0.01"}
...
---
# An empty document is not a second scenario.
