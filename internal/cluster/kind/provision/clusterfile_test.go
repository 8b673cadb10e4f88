package provision

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

const clusterHead = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

func TestBuiltInClustersPublishEachMemberOnLoopbackAlone(t *testing.T) {
	for name, members := range map[string]int{"single": 1, "ha": 3} {
		b, err := ReadClusterFile(name, "")
		testutil.Must(t, err)
		other, err := ReadClusterFile(name, "")
		testutil.Must(t, err)
		if b.Members() != members || b.Name() == other.Name() {
			t.Errorf("%s has %d members, and the names %s and %s", name, b.Members(), b.Name(), other.Name())
		}
		for _, node := range b.config.Nodes {
			if !slices.Equal(node.ExtraPortMappings, []v1alpha4.PortMapping{{ContainerPort: ClientPort, ListenAddress: "127.0.0.1"}}) {
				t.Errorf("%s publishes %+v", name, node.ExtraPortMappings)
			}
		}
	}
}

func TestAFileKeepsItsOwnAndGetsWhatItLacks(t *testing.T) {
	b, err := ReadClusterFile(fileWith(t, clusterHead+`
name: mine
kubeadmConfigPatches: ["kind: KubeletConfiguration"]
nodes:
  - {role: worker, image: old}
  - {role: control-plane, extraPortMappings: [{containerPort: 2379, hostPort: 1234}]}
  - {role: control-plane}
`), "new")
	testutil.Must(t, err)
	if names, images := b.nodes(); !slices.Equal(names, []string{"mine-control-plane", "mine-control-plane2", "mine-worker"}) || !slices.Equal(images, []string{"new", "new", "new"}) {
		t.Errorf("the nodes are %q, of %q", names, images)
	}
	config := b.patched([]scenarios.Flag{{Name: "a", Value: "1"}, {Name: "a", Value: "2"}}, []scenarios.Flag{{Name: "b", Value: "1m"}})
	for i, ports := range []int{0, 1, 1} {
		if got := config.Nodes[i].ExtraPortMappings; len(got) != ports {
			t.Errorf("node %d publishes %+v", i, got)
		}
	}
	const patch = `{"kind":"ClusterConfiguration","etcd":{"local":{"extraArgs":{"a":"2"}}},"apiServer":{"extraArgs":{"b":"1m"}}}`
	if !slices.Equal(config.KubeadmConfigPatches, []string{"kind: KubeletConfiguration", patch}) || len(b.config.KubeadmConfigPatches) != 1 {
		t.Errorf("the patches are %q", config.KubeadmConfigPatches)
	}
}

func TestBadClusterFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      `starts with "kind: Cluster"`,
		"duration: 10s":                         `unknown field "duration"`,
		"[":                                     "is no cluster file",
		clusterHead + "name: Mine":              `"Mine" cannot name a cluster`,
		clusterHead + "nodes: [{role: master}]": "write control-plane or worker",
		clusterHead + "nodes: [{role: worker}]": "no node has etcd",
		clusterHead + "networking: {ipFamily: ipv6}": "ipv4 or dual",
		strings.Repeat("#", largestClusterFile+1):    "above 1MiB",
	} {
		if _, err := ReadClusterFile(fileWith(t, text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %s", text, err, want)
		}
	}
}

func TestTheBalancerIsKindsOwn(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/kind").Output()
	testutil.Must(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "pkg/cluster/internal/loadbalancer/const.go"))
	if !strings.Contains(string(source), `"`+balancerImage+`"`) {
		t.Errorf("kind has (%v):\n%s", err, source)
	}
}

func TestAScenariosGatesKeepKubeadms(t *testing.T) {
	for gates, want := range map[string]string{"A=true": "A=true,InitialCorruptCheck=true", "InitialCorruptCheck=false": "InitialCorruptCheck=false"} {
		flags := []scenarios.Flag{{Name: "a", Value: "1"}, {Name: "feature-gates", Value: gates}}
		if keepCorruptCheck(flags); flags[0].Value != "1" || flags[1].Value != want {
			t.Errorf("%s gives %v", gates, flags)
		}
	}
}

func TestImagesAreNamedInFull(t *testing.T) {
	for image, want := range map[string]string{
		"kindest/node:v1": "docker.io/kindest/node:v1", "node:1.34": "docker.io/node:1.34",
		"localhost/node": "localhost/node", "registry.example/node": "registry.example/node", "host:5000/node": "host:5000/node",
	} {
		if got := qualified(image); got != want {
			t.Errorf("%s is named %s", image, got)
		}
	}
}

func fileWith(t *testing.T, text string) string {
	return testutil.WriteFile(t, filepath.Join(t.TempDir(), "file.yaml"), text)
}
