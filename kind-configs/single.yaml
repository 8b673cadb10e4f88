# One node, with one member of etcd.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    # etcd's clients and its /metrics, on a free port that kind picks.
    extraPortMappings: [{containerPort: 2379, listenAddress: 127.0.0.1}]
