package endtoend

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	kindcluster "sigs.k8s.io/kind/pkg/cluster"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// A containerEngine is a real Docker or Podman, which nothing else uses meanwhile.
type containerEngine struct {
	t    *testing.T
	name string
}

// kindEngine skips the test unless make test-kind runs it. At the test's end, all must be as it was.
func kindEngine(t *testing.T) containerEngine {
	t.Helper()
	if os.Getenv("ETCDBENCH_TEST_KIND") == "" {
		t.Skip("it starts containers; run make test-kind")
	}
	found, err := engine.Find(t.Context())
	testutil.Must(t, err)
	e, kubeconfig := containerEngine{t, string(found)}, filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", kubeconfig)
	before := e.inventory()
	t.Cleanup(func() {
		if after := e.inventory(); !slices.Equal(before, after) {
			t.Errorf("before there was %q, and now there is %q", before, after)
		}
		if written, _ := filepath.Glob(kubeconfig + "*"); written != nil {
			t.Error("the user's kubeconfig was written:", written)
		}
	})
	return e
}

func (e containerEngine) inventory() []string {
	files, err := filepath.Glob(filepath.Join(os.TempDir(), "etcdbench-kind-*"))
	testutil.Must(e.t, err)
	all := slices.Concat(files, strings.Fields(e.do("ps", "-aq")+" "+e.do("volume", "ls", "-q")+" "+e.do("network", "ls", "-q")))
	return slices.Sorted(slices.Values(all))
}

// do works in a test's cleanup too.
func (e containerEngine) do(args ...string) string {
	e.t.Helper()
	return output(e.t, exec.CommandContext(context.WithoutCancel(e.t.Context()), e.name, args...))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, text, &stderr)
	}
	return strings.TrimSpace(string(text))
}

// making gives the flags that make a cluster, of the image under test.
func making(nameOrFile string) []string {
	return []string{"--kind", nameOrFile, "--kind-image", os.Getenv("ETCDBENCH_TEST_KIND_IMAGE")}
}

// A kept cluster lives until its test ends.
type kept struct {
	engine     string
	name, file string
	nodes      []string
}

// keep runs a scenario on a new cluster from a file of kind-configs, and leaves that running.
func (e containerEngine) keep(config, scenario string) (kept, *results.Result) {
	t := e.t
	t.Helper()
	text, err := os.ReadFile("../../kind-configs/" + config + ".yaml")
	testutil.Must(t, err)
	k := kept{engine: e.name, name: "test-" + strings.ToLower(rand.Text()[:6])}
	k.file = scenarioFile(t, string(text)+"name: "+k.name+"\n")
	hadNetwork := slices.Contains(strings.Fields(e.do("network", "ls", "--format", "{{.Name}}")), "kind")
	t.Cleanup(func() {
		provider := kindcluster.ProviderWithDocker()
		if e.name == "podman" {
			provider = kindcluster.ProviderWithPodman()
		}
		testutil.Must(t, kindcluster.NewProvider(provider).Delete(k.name, filepath.Join(filepath.Dir(k.file), "kubeconfig")))
		if !hadNetwork {
			e.do("network", "rm", "kind")
		}
	})
	result := consistent(t, append(making(k.file), scenario, "--keep")...)
	k.nodes, err = engine.Engine(e.name).ControlPlanes(t.Context(), k.name)
	testutil.Must(t, err)
	return k, result
}

// consistent runs a scenario that must pass, with each fault confirmed and the API's view in its report.
func consistent(t *testing.T, args ...string) *results.Result {
	t.Helper()
	out := keptOnFailure(t)
	r := etcdbench(t, 0, append([]string{"run", "--out", out}, args...)...)
	if r.Outcome != results.Pass || r.Consistency.Verdict != checker.OK || r.Cluster.Target != "kind" {
		t.Fatal(r.Outcome, r.Reasons)
	}
	for _, f := range r.Faults {
		if !f.Confirmed {
			t.Errorf("the fault %s is not confirmed: %+v", f.Name, f.Rounds)
		}
	}
	page, err := os.ReadFile(filepath.Join(out, "report.html"))
	testutil.Must(t, err)
	for _, part := range []string{"Latency through the API", "/readyz of kube0", "Controllers and nodes"} {
		if !bytes.Contains(page, []byte(part)) {
			t.Errorf("the report has no %q", part)
		}
	}
	return r
}

// visit runs a scenario on the cluster, and expects it to leave no trace.
func (k kept) visit(t *testing.T, args ...string) *results.Result {
	t.Helper()
	r := consistent(t, append(args, "--kind-cluster", k.name)...)
	if left := k.faults(t) + k.objects(t); left != "" {
		t.Error("left in the cluster:", left)
	}
	return r
}

func (k kept) in(t *testing.T, node, script string) string {
	t.Helper()
	return containerEngine{t, k.engine}.do("exec", node, "bash", "-c", script)
}

// faults lists all in the nodes that a fault could have left.
func (k kept) faults(t *testing.T) (left string) {
	t.Helper()
	for _, node := range k.nodes {
		left += k.in(t, node, `iptables -w -S | grep ETCD''BENCH; ps -eo stat,args | grep '^T\|etcd[b]ench'
			grep -rl 'etcd[b]ench/' /etc/kubernetes/manifests /proc/$(pgrep -x etcd)/mounts; ls -d /var/lib/etcd[b]ench 2>/dev/null; pgrep -x etcd >/dev/null || echo no etcd`)
	}
	return left
}

// objects lists the objects and the keys that a load could have left.
func (k kept) objects(t *testing.T) string {
	t.Helper()
	// The keys are those from /etcdbench up to /etcdbenci.
	return k.in(t, k.nodes[0], `set -eo pipefail; kubectl get namespaces,nodes,leases,crds,clusterrolebindings -A -l etcdbench -o name; cd /etc/kubernetes/pki
		curl -sSf --cacert etcd/ca.crt --cert apiserver-etcd-client.crt --key apiserver-etcd-client.key https://127.0.0.1:2379/v3/kv/range \
			-d '{"key": "L2V0Y2RiZW5jaA==", "range_end": "L2V0Y2RiZW5jaQ==", "count_only": true}' | jq -r '.count // empty'`)
}

// refused expects a run to end with a code, and to say each of some things.
func refused(t *testing.T, code int, args []string, says ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "etcdbench", append([]string{"run", "quickstart", "--out", keptOnFailure(t)}, args...)...)
	text, err := cmd.CombinedOutput()
	for _, words := range says {
		if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(text), words) {
			t.Errorf("it ended with %v, want the code %d and %q:\n%s", err, code, words, text)
		}
	}
}

func eventuallyEmpty(t *testing.T, list func(*testing.T) string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); list(t) != ""; time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still there:", list(t))
		}
	}
}
