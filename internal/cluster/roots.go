package cluster

// KubernetesRoots are the prefixes below which API servers keep objects. A root may follow a
// prefix of any other kind, as when several clusters share one etcd.
var KubernetesRoots = []string{"/registry/", "/kubernetes.io/", "/openshift.io/"}
