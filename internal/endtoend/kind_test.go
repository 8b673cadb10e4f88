package endtoend

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

func TestKindWithAStoppedEngine(t *testing.T) {
	if version, err := exec.CommandContext(t.Context(), "docker", "-v").Output(); err != nil || !strings.HasPrefix(string(version), "Docker") {
		t.Skip("it needs Docker's client")
	}
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "docker")
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "s"))
	refused(t, 2, making("single"), "docker is installed, but does not answer", "systemctl start docker")
}

func TestKindThatCannotBeMadeLeavesNothing(t *testing.T) {
	kindEngine(t)
	refused(t, 2, []string{"--kind-cluster", "test-absent"}, `no kind cluster named "test-absent"`, "--kind single")
	refused(t, 4, []string{"--kind", "single", "--kind-image", "localhost:1/absent"}, "does not have the node image localhost:1/absent", "--kind-image")
	refused(t, 4, append(making("single"), "--set", "cluster.flags.election-timeuot=5"), "flag provided but not defined: -election-timeuot")
}

func TestKindIsDeletedOnAnInterrupt(t *testing.T) {
	for step, config := range map[string]string{"Preparing nodes": "ha", "Starting control-plane": "single", "kill: hit m0": "single"} {
		t.Run(step, func(t *testing.T) {
			kindEngine(t)
			s := startUntil(t, step, append(making(config), "quickstart")...)
			testutil.Must(t, s.Process.Signal(os.Interrupt))
			s.wantEnd(t, 4, "the run was interrupted")
		})
	}
}

const operationsOnKind = `
duration: 12s
cluster: {members: 1, quota: 1GiB, compaction: 7m, flags: {experimental-compaction-batch-limit: 123, experimental-compact-hash-check-enabled: true}}
workloads: [{type: pod-churn, pods: 50, rate: 30}]
faults:
  - {type: pause, member: m0, at: 1s, for: 2s}
  - {type: compact, at: 4s}
  - {type: defrag, member: all, at: 5s}
  - {type: snapshot, at: 6s}
  - {type: kill, member: m0, at: 7s, for: 2s}
expect:
  - {metric: unavailable, during: pause, min: 1500ms}
  - {metric: unavailable, during: kill, min: 2s}
`

// It lasts until the node of the load's pods has gone NotReady, and the controllers have acted on that.
const allThroughTheAPI = `
duration: 75s
cluster: {members: 1}
workloads:
  - {type: pod-churn, via: api, pods: 40, rate: 15}
  - {type: event-storm, via: api, rate: 5}
  - {type: lease-heartbeats, via: api, nodes: 10, interval: 2s}
  - {type: leader-election, via: api}
  - {type: crd-report-flood, via: api, rate: 1, size: 20KiB}
  - {type: list-storm, via: api, rate: 0.5}
expect:
  - {metric: errors, max: 0}
  - {metric: nodes-not-ready, max: 0}
  - {metric: controller-manager.restarts, max: 0}
`

func oneFault(fault string) string {
	return "{duration: 6s, cluster: {members: 1}, workloads: [{type: pod-churn, pods: 10, rate: 10}], faults: [{type: " + fault + ", member: m0, at: 1s, for: 2s}]}"
}

func TestKindWithOneNode(t *testing.T) {
	k, first := kindEngine(t).keep("single", scenarioFile(t, operationsOnKind))
	if flags := k.in(t, k.nodes[0], "ps -ww -o args -C etcd,kube-apiserver"); first.Cluster.Quota != 1<<30 ||
		!strings.Contains(flags, "compaction-batch-limit=123") || !strings.Contains(flags, "InitialCorruptCheck=true") || !strings.Contains(flags, "--etcd-compaction-interval=7m") {
		t.Errorf("the quota is %d, and the flags are:\n%s", first.Cluster.Quota, flags)
	}
	if k.objects(t) == "" {
		t.Error("--keep left nothing of the load")
	}

	t.Run("its name is taken", func(t *testing.T) {
		refused(t, 2, making(k.file), "exists already", "--kind-cluster "+k.name)
	})
	t.Run("controllers leave the load alone", func(t *testing.T) { k.visit(t, scenarioFile(t, allThroughTheAPI)) })
	t.Run("a namespace of its own is not touched", func(t *testing.T) {
		k.in(t, k.nodes[0], "kubectl create namespace pod-churn && kubectl -n pod-churn create configmap mine")
		refused(t, 4, []string{"--kind-cluster", k.name, "--set", "workloads.pod-churn.via=api"}, "the cluster has one of its own")
		k.in(t, k.nodes[0], "kubectl -n pod-churn get configmap mine && kubectl delete namespace pod-churn")
	})
	t.Run("a death that is not the run's fails it", func(t *testing.T) {
		// A guest would stop at the lost leader, and be inconclusive.
		s := startUntil(t, "load for", "--kind-cluster", k.name, "--disposable", scenarioFile(t, "{duration: 5s, cluster: {members: 1}, workloads: [{type: pod-churn, pods: 10, rate: 10}]}"))
		k.in(t, k.nodes[0], "pkill -KILL -x etcd")
		s.wantEnd(t, 1, "SIGKILL")
	})
	t.Run("a crash on the way out fails it", func(t *testing.T) {
		s := startUntil(t, "load for", "--kind-cluster", k.name, scenarioFile(t, oneFault("stop")))
		// Its shim stands still from just before the SIGTERM.
		k.in(t, k.nodes[0], "until ps -eo stat | grep -q ^T; do sleep 0.05; done; sleep 0.2; pkill -QUIT -x etcd")
		s.wantEnd(t, 1, "SIGQUIT: quit")
	})
	t.Run("a start that fails at once fails it", func(t *testing.T) {
		s := startUntil(t, "kill: hit", "--kind-cluster", k.name, scenarioFile(t, oneFault("kill")))
		k.in(t, k.nodes[0], `cd /etc/kubernetes/pki/etcd; mv peer.key away; logs() { ls /var/log/containers/etcd-*; }
			before=$(logs); until [[ $(logs) && $(logs) != "$before" ]]; do sleep 0.05; done; sleep 0.5; mv away peer.key`)
		s.wantEnd(t, 1, "peer.key")
	})
	t.Run("controllers give up without etcd", func(t *testing.T) {
		r := k.visit(t, scenarioFile(t, `
duration: 25s
cluster: {members: 1}
workloads: [{type: pod-churn, pods: 10, rate: 10}]
faults: [{type: stop, member: m0, at: 1s, for: 6s}]
expect: [{metric: controller-manager.leaderships-lost, min: 1}, {metric: controller-manager.restarts, min: 1}, {metric: scheduler.leaderships-lost, min: 1}]
`))
		if !slices.ContainsFunc(r.ControlPlane.Components, func(e results.ComponentEvent) bool {
			return e.Change == history.ComponentExited && strings.Contains(e.Detail, "leaderelection lost")
		}) {
			t.Errorf("no exit has its reason: %+v", r.ControlPlane.Components)
		}
	})
	for _, fault := range []string{"kill", "pause", "stall-disk"} {
		t.Run("a killed run leaves no "+fault, func(t *testing.T) { k.killDuring(t, "{type: "+fault+", name: long, member: m0, at: 1s, for: 90s}") })
	}
}

// killDuring kills a run while a fault is in force.
func (k kept) killDuring(t *testing.T, fault string) {
	t.Helper()
	s := startUntil(t, "long: hit", "--kind-cluster", k.name, scenarioFile(t, "{duration: 2m, workloads: [{type: pod-churn, via: api, pods: 10, rate: 10}, {type: event-storm, rate: 10}], faults: ["+fault+"]}"))
	if k.faults(t) == "" {
		t.Error("the fault does not show in the nodes")
	}
	refused(t, 4, []string{"--kind-cluster", k.name}, "another run is using it")
	testutil.Must(t, s.Process.Kill())
	_ = s.Wait()
	eventuallyEmpty(t, k.faults)
	k.visit(t, scenarioFile(t, "{duration: 1s, workloads: [{type: pod-churn, via: api, pods: 10, rate: 10}]}"))
}

const faultsAmongThree = `
duration: 35s
workloads: [{type: pod-churn, pods: 200, rate: 30}]
faults:
  - {type: partition, name: reset, member: follower, mode: reset, at: 1s, for: 4s}
  - {type: partition, name: link, between: [m0, m1], at: 9s, for: 5s}
  - {type: partition, name: overlapping, member: m1, at: 11s, for: 5s, heal-gap: 500ms}
  - {type: pause, member: leader, at: 21s, for: 3s}
  - {type: move-leader, at: 28s}
  - {type: stall-disk, member: follower, at: 30s, for: 3s}
expect:
  - {metric: unavailable.worst-member, during: reset, min: 2s}
  - {metric: unavailable.worst-member, during: overlapping, min: 2s}
  - {metric: failover, during: pause, max: 6s}
`

// The kubelet of a control plane talks to the API server beside it, whose liveness needs etcd.
const aNodeWithoutItsMember = `
duration: 150s
workloads: [{type: pod-churn, via: api, pods: 50, rate: 5}]
faults: [{type: kill, name: down, member: m1, at: 1s, for: 130s}]
expect:
  - {metric: nodes-not-ready, during: down, min: 1, max: 1}
  - {metric: api.restarts, min: 1}
`

func TestKindWithThreeNodes(t *testing.T) {
	k, _ := kindEngine(t).keep("ha", scenarioFile(t, "{duration: 2s, workloads: [{type: pod-churn, via: api, pods: 10, rate: 10}]}"))
	for _, name := range []string{"quickstart", "isolated-leader", "api-slow-disk", "api-lost-quorum"} {
		t.Run(name, func(t *testing.T) { k.visit(t, name) })
	}
	t.Run("other faults", func(t *testing.T) { k.visit(t, scenarioFile(t, faultsAmongThree)) })
	t.Run("a node without its member", func(t *testing.T) { k.visit(t, scenarioFile(t, aNodeWithoutItsMember)) })
	t.Run("a killed run leaves no partition", func(t *testing.T) { k.killDuring(t, "{type: partition, name: long, member: leader, at: 1s, for: 90s}") })
}
