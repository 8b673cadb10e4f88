# kind applies this after kubeadm's add-ons. There is no image of CoreDNS to run.
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec: {replicas: 0}
