duration: !env LENGTH
workloads: &self
  - *self
  - <<: *nowhere
