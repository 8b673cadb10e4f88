# Three control planes, each with a member of etcd. kind puts a load balancer before them.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    # etcd's clients and its /metrics, on a free port that kind picks.
    extraPortMappings: [{containerPort: 2379, listenAddress: 127.0.0.1}]
  - role: control-plane
    extraPortMappings: [{containerPort: 2379, listenAddress: 127.0.0.1}]
  - role: control-plane
    extraPortMappings: [{containerPort: 2379, listenAddress: 127.0.0.1}]
