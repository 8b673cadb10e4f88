package endtoend

import (
	"context"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// gaveUp is what etcd answers when its own deadline passes as raft takes a proposal.
var gaveUp = status.Error(codes.DeadlineExceeded, context.DeadlineExceeded.Error())

// A forgetter lets every fifth write or grant commit, and answers it with an error.
type forgetter struct {
	// with is the error, and picks is nil for all writes and grants.
	with  error
	picks func(request proto.Message) bool
	// user is set if it plays a cluster with authentication, whose tokens soon expire.
	user bool

	mu                         sync.Mutex
	writes, forgotten, expired int
	// arrived counts the transactions.
	arrived int
}

func (f *forgetter) call(ctx context.Context, c *call) (proto.Message, error) {
	if _, logsIn := c.request.(*pb.AuthenticateRequest); logsIn && f.user {
		return &pb.AuthenticateResponse{}, nil
	}
	switch forget, refusal := f.decide(c.request); {
	case refusal != nil:
		return nil, refusal
	case forget:
		_, _ = c.forward(ctx)
		return nil, f.with
	}
	return c.forward(ctx)
}

func (f *forgetter) decide(request proto.Message) (forget bool, refusal error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch request.(type) {
	case *pb.TxnRequest:
		if f.arrived++; f.user && f.arrived%23 == 0 {
			f.expired++
			return false, rpctypes.ErrGRPCInvalidAuthToken
		}
	case *pb.PutRequest, *pb.DeleteRangeRequest, *pb.LeaseGrantRequest, *pb.LeaseRevokeRequest, *pb.CompactionRequest:
	default:
		return false, nil
	}
	if f.picks != nil && !f.picks(request) {
		return false, nil
	}
	if f.writes++; f.writes%5 != 0 {
		return false, nil
	}
	f.forgotten++
	return true, nil
}

func (*forgetter) watch(_ *watch, message *pb.WatchResponse) ([]*pb.WatchResponse, error) {
	return messages{message}, nil
}

func recordedTransactions(t *testing.T, dir string) (n int) {
	t.Helper()
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		testutil.Must(t, err)
		if c, isCall := record.(*history.Call); isCall && c.Request.Txn != nil {
			n++
		}
	}
	return n
}

func TestResentWritesAreRecordedOnEveryKindOfConnection(t *testing.T) {
	const load = `
duration: 2s
workloads:
  - {type: pod-churn, pods: 10, rate: 40}
  - {type: lease-heartbeats, nodes: 10, interval: 500ms}
  - {type: event-storm, rate: 20, ttl: 1234s, lease-objects: 1}
  - {type: contention, keys: 1, writers: 4, rate: 20}
  - {type: leader-election, lease-duration: 30s, renew-deadline: 20s, retry-period: 100ms}
`
	type connection struct {
		name, cluster string
		user          bool
	}
	several(t, []connection{
		{name: "one endpoint", cluster: "members: 1"},
		{name: "several", cluster: "members: 2, endpoints: all"},
		{name: "a user", user: true},
		{name: "a token", cluster: "members: 1, auth: true"},
		{name: "following health", cluster: "members: 2, endpoints: healthy"},
	}, func(c connection) string { return c.name }, func(t *testing.T, c connection) {
		f := &forgetter{with: gaveUp, user: c.user, picks: ofTheLoad}
		var dir string
		if c.user {
			// Such a run also names its leases, so a grant that is resent finds its own.
			dir = keptOnFailure(t)
			etcdbench(t, 0, "run", scenarioFile(t, load), "--out", dir,
				"--endpoints", proxies(t, startSharedCluster(t), f), "--user", "load", "--password", "secret")
		} else {
			dir = runThroughProxies(t, load+"cluster: {flags: {unsafe-no-fsync: true}, "+c.cluster+"}", 1, f, nil)
		}
		result, err := results.Load(dir)
		testutil.Must(t, err)
		wantNoAlarm(t, result)
		f.mu.Lock()
		defer f.mu.Unlock()
		recorded := recordedTransactions(t, dir)
		if f.forgotten < 10 || c.user && f.expired == 0 || recorded != f.arrived {
			t.Errorf("%d answers lost and %d tokens expired; %d transactions arrived, and %d are recorded",
				f.forgotten, f.expired, f.arrived, recorded)
		}
		if rate := result.Metrics["error-rate"]; rate != 0 {
			t.Errorf("the error rate is %v, though every write could be resent", rate)
		}
	})
}

// ofTheLoad leaves out the clean-up, and the grants that a run makes for itself.
func ofTheLoad(request proto.Message) bool {
	const eventTTL = 1234
	grant, isGrant := request.(*pb.LeaseGrantRequest)
	_, isTxn := request.(*pb.TxnRequest)
	return isTxn || isGrant && grant.TTL == eventTTL
}

func wantNoAlarm(t *testing.T, result *results.Result) {
	t.Helper()
	if result.Outcome != results.Pass {
		t.Errorf("%s: %q\n%+v", result.Outcome, result.Reasons, result.Consistency.Violations)
	}
}

// Its writes have no guard, so both attempts take effect.
func TestResentRequestsOfAPIMixStayCheckable(t *testing.T) {
	all := seeds(t)
	if !long() {
		all = all[:1]
	}
	several(t, all, seedName, func(t *testing.T, seed uint64) {
		const mix = "duration: 3s" + lone + "\nworkloads: [{type: api-mix}]\nexpect: []"
		f := &forgetter{with: gaveUp}
		result, err := results.Load(runThroughProxies(t, mix, seed, f, nil))
		testutil.Must(t, err)
		wantNoAlarm(t, result)
	})
}

// A real API server waits out such an outage: only the writes that raft had taken fail.
func TestWritesWaitForALeader(t *testing.T) {
	testutil.NeedsEtcd(t)
	t.Parallel()
	// etcd gives up on a request after 5s and two election timeouts.
	const scenario = `
duration: 11s
cluster: {members: 2, flags: {election-timeout: 250, heartbeat-interval: 50}}
workloads: [{type: lease-heartbeats, nodes: 200, interval: 20s}]
faults: [{type: partition, groups: [[m0], [m1]], at: 500ms, for: 10s}]
expect: []
`
	dir := keptOnFailure(t)
	result := etcdbench(t, 0, "run", scenarioFile(t, scenario), "--out", dir)
	// With no resend, at least 40% fail, and none waits longer than 5.5s.
	if rate, longest := result.Metrics["error-rate"], result.Metrics["latency.max"]; rate > 0.3 || longest < 7 {
		t.Errorf("the error rate is %v, and the longest wait %vs", rate, longest)
	}
}

func TestPausesBeyondEtcdsTimeoutRaiseNoAlarm(t *testing.T) {
	if !long() {
		t.Skip("takes half a minute")
	}
	const scenario = `
duration: 26s
cluster: {members: 2, endpoints: all, flags: {election-timeout: 250, heartbeat-interval: 50}}
workloads: [{type: lease-heartbeats, nodes: 2000, rate: max, clients: 64}]
faults: [{type: pause, member: all, at: 1s, for: 5800ms, every: 6300ms}]
expect: []
`
	wantNoAlarm(t, etcdbench(t, 0, "run", scenarioFile(t, scenario), "--out", keptOnFailure(t)))
}

// isBinding picks the write that gives a pod its node, before any status.
func isBinding(request proto.Message) bool {
	pod := storedPod(put(request).GetValue())
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) == 0
}

// ofWorkloads leaves out the API server's own writes, without which it does not start.
func ofWorkloads(request proto.Message) bool {
	txn, isTxn := request.(*pb.TxnRequest)
	return isTxn && workloadKey.Match(txn.Compare[0].Key)
}

var workloadKey = regexp.MustCompile(`/pods/|/event-storm/|/kube-node-lease/|/etcdbench-probe/`)

func TestKubeRaisesNoAlarmWhenEtcdsAnswersAreLost(t *testing.T) {
	const load = "duration: 4s" + lone + `
workloads:
  - {type: pod-churn, pods: 5, rate: 60, via: api}
  - {type: lease-heartbeats, nodes: 5, interval: 500ms, via: api}
  - {type: event-storm, rate: 10, bumps: 50%, via: api}
expect: []
`
	t.Run("the API server resends", func(t *testing.T) {
		result := etcdbench(t, 0, "check", runAboveProxies(t, load, &forgetter{with: gaveUp, picks: ofWorkloads}))
		if result.Metrics["conflicts"] == 0 || result.Metrics["error-rate"] != 0 {
			t.Errorf("%v conflicts, and an error rate of %v", result.Metrics["conflicts"], result.Metrics["error-rate"])
		}
	})
	t.Run("a binding wraps the error", func(t *testing.T) {
		f := &forgetter{with: rpctypes.ErrGRPCTimeoutDueToConnectionLost, picks: isBinding}
		m := etcdbench(t, 0, "check", runAboveProxies(t, load, f)).Metrics
		if m["api.status.409"] == 0 || m["conflicts"] != 0 || m["error-rate"] == 0 {
			t.Errorf("%v answers of 409, %v conflicts, and an error rate of %v",
				m["api.status.409"], m["conflicts"], m["error-rate"])
		}
	})
}
