package endtoend

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/local/kubeapiserver"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

const podsThroughTheAPI = "duration: 3s" + lone + "\nworkloads: [{type: pod-churn, pods: 5, rate: 30, via: api}]"

// runAboveProxies runs a scenario with proxies between the API servers and etcd alone,
// and returns its folder.
func runAboveProxies(t *testing.T, text string, m interceptor) string {
	t.Helper()
	binary := testutil.KubeAPIServer(t)
	scenario, err := scenarios.Load(scenarioFile(t, text))
	testutil.Must(t, err)
	scenario.Seed = new(uint64(1))
	dir := keptOnFailure(t)
	var members *local.Cluster
	_, err = judge.Run(t.Context(), t.Context(), run.Plan{
		Scenario: scenario, Dir: dir,
		Start: func(ctx context.Context, rec history.Recorder) (_ cluster.Cluster, err error) {
			if members, err = local.Start(ctx, local.Config{Settings: scenario.Cluster, LogDir: dir, Recorder: rec}); err != nil {
				return nil, err
			}
			return members, nil
		},
		StartControlPlane: func(ctx context.Context, storage cluster.Storage) (cluster.APIServerSet, error) {
			p := proxied{Cluster: members}
			for _, member := range members.Members() {
				member.Endpoint = startProxy(t, member.Endpoint, m)
				p.members = append(p.members, member)
			}
			storage.Main = p
			return kubeapiserver.Start(ctx, kubeapiserver.Config{Binary: binary, Scenario: scenario, Storage: storage, LogDir: dir})
		},
	})
	testutil.Must(t, err)
	return dir
}

// staleGet gives a read of a pod the answer to the one before. The API server also reads
// for its own purposes, and then mends a stale answer when its compare fails. So this is
// the read before a pod's last status: the first since its delete marked it.
func staleGet() lie {
	return lie{name: "stale read", property: checker.Linearizability, get: func(reply, previous *pb.RangeResponse) bool {
		if !marked(reply) || marked(previous) {
			return false
		}
		reply.Header, reply.Kvs = previous.Header, previous.Kvs
		return true
	}}
}

// storedPod decodes a pod as an API server stores it. Any other value gives an empty one.
func storedPod(value []byte) (pod corev1.Pod) {
	var envelope runtime.Unknown
	if envelope.Unmarshal(bytes.TrimPrefix(value, []byte("k8s\x00"))) != nil || pod.Unmarshal(envelope.Raw) != nil {
		return corev1.Pod{}
	}
	return pod
}

// marked reports whether a pod is in its grace period.
func marked(reply *pb.RangeResponse) bool {
	grace := storedPod(reply.Kvs[0].Value).DeletionGracePeriodSeconds
	return grace != nil && *grace > 0
}

// firstStatus picks the write of a pod's first status, which its kubelet soon reads back.
func firstStatus(l *liar, request proto.Message) bool {
	status := storedPod(put(request).GetValue()).Status
	return podUpdate(l, request) && status.Phase == corev1.PodPending && len(status.ContainerStatuses) > 0
}

func TestKubePassesBehindAnHonestProxy(t *testing.T) {
	result := etcdbench(t, 0, "check", runAboveProxies(t, podsThroughTheAPI, newLiar(lie{})))
	for _, p := range result.Consistency.Properties {
		examined := slices.Contains([]checker.Property{checker.Linearizability, checker.RevisionOrder, checker.SnapshotRead, checker.Durability, checker.Watch}, p.Property)
		if examined && (p.Verdict != checker.OK || !strings.Contains(p.Detail, "through the API")) {
			t.Errorf("got %+v", p)
		}
	}
}

func TestKubeShowsOneLieOfEtcds(t *testing.T) {
	lies := []lie{staleGet()}
	if long() {
		lies = append(lies,
			// That of a create, whose answer always shows the version.
			lie{name: "event lost", property: checker.Watch, watch: func(_ *liar, _ *watch, m *pb.WatchResponse) messages {
				if e := m.Events[0]; len(m.Events) > 1 || !isPod(e.Kv.Key) || e.Kv.Version != 1 {
					return nil
				}
				return messages{}
			}},
			lie{
				name: "write acknowledged and dropped", property: checker.Linearizability, when: firstStatus,
				instead: func(_ context.Context, l *liar, _ *call) (proto.Message, error) {
					header := l.lastHeader()
					header.Revision++
					return acknowledgement(header), nil
				},
			})
	}
	testutil.KubeAPIServer(t)
	for _, told := range lies {
		t.Run(told.name, func(t *testing.T) {
			result := etcdbench(t, 3, "check", runAboveProxies(t, podsThroughTheAPI, newLiar(told)))
			// A dropped write's revision goes to the next write too, which may be reported first.
			if !slices.ContainsFunc(result.Consistency.Violations, func(v checker.Violation) bool {
				t.Logf("%s: %s", v.Property, v.Summary)
				return (v.Property == told.property || slices.Contains(v.Also, told.property)) &&
					strings.HasPrefix(v.Summary, "Through the Kubernetes API") && len(v.Evidence) > 0
			}) {
				t.Errorf("no violation of %s through the API: %s %q", told.property, result.Outcome, result.Reasons)
			}
		})
	}
}
