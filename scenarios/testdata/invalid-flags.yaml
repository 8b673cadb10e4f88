duration: 10s
cluster:
  flags:
    data-dir: elsewhere
    wal-dir: elsewhere
    --listen-client-urls: anywhere
    quota-backend-bytes: 1000
    name: etcd
    auto-tls: true
    log-outputs=elsewhere: ""
    from-a-later-etcd: ./elsewhere
    pre-vote:
    snapshot-count: 1
    --snapshot-count: 2
workloads: [{type: pod-churn}]
