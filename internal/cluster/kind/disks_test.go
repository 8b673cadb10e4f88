package kind

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdbench/etcdbench/internal/cluster/kind/agent"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/nodeshell"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestAWrappedPodKeepsItsOwnAndStartsThroughTheAgent(t *testing.T) {
	text, err := wrap([]byte(`
spec:
  hostNetwork: true
  containers: [{name: other}, {name: etcd, command: [etcd, --a=1], volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, hostPath: {path: /data}}]
`), container{log: "/var/log/pods/kube-system_etcd-node_75b7/etcd/0.log"}.podUID(), []string{"/lib"})
	testutil.Must(t, err)
	var pod corev1.Pod
	testutil.Must(t, json.Unmarshal(text, &pod))
	etcd := pod.Spec.Containers[1]
	if pod.UID != "75b7" || !pod.Spec.HostNetwork || !slices.Equal(etcd.Command, []string{agentPath, agent.JoinFlag, agentSocket, "etcd", "--a=1"}) {
		t.Errorf("the pod is %s", text)
	}
	for i, path := range []string{"/data", nodeshell.Home, "/lib"} {
		if mount, volume := etcd.VolumeMounts[i], pod.Spec.Volumes[i]; mount.MountPath != path || mount.Name != volume.Name || volume.HostPath.Path != path {
			t.Errorf("%s is mounted as %+v from %+v", path, mount, volume)
		}
	}
	if _, err := wrap([]byte("spec: {containers: [{name: etcd}]}"), "", nil); err == nil {
		t.Error("a pod with no command was wrapped")
	}
}

func TestAnAgentMustBeAProgramForLinux(t *testing.T) {
	if _, err := FindAgent(fileWith(t, "#!/bin/sh")); err == nil || !strings.Contains(err.Error(), "no program for Linux") {
		t.Error(err)
	}
}
