duration: 10s
workloads:
  - {type: pod-churn}
  - {type: crd-report-flood, reports: 100000, size: 1MiB}
