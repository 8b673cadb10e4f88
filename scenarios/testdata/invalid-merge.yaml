duration: &length 10s
workloads:
  - <<: *length
