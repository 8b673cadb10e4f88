# kind must create something. The network itself is pod-network.service.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
