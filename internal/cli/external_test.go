package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

const briefVisit = `
duration: 1s
cluster: {compaction: 200ms}
workloads:
  - {type: pod-churn, pods: 20, rate: 50}
  - {type: event-storm, rate: 50}
`

// visit runs a scenario, and makes sure that it gave no secret away.
func visit(t *testing.T, want int, scenario string, flags ...string) *results.Result {
	t.Helper()
	dir := t.TempDir()
	told, err := command(t, append([]string{"run", scenarioFile(t, scenario), "--out", dir}, flags...)...).CombinedOutput()
	if code := exitCode(err); code != want {
		t.Fatalf("the exit code is %d, want %d:\n%s", code, want, told)
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.*"))
	testutil.Must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		testutil.Must(t, err)
		told = append(told, text...)
	}
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		testutil.Must(t, err)
		text, err := json.Marshal(record)
		testutil.Must(t, err)
		told = append(told, text...)
	}
	for _, secret := range []string{guestPassword, "PRIVATE KEY", "the owner's value", "/team/config"} {
		if bytes.Contains(told, []byte(secret)) {
			t.Errorf("the run gave away %q", secret)
		}
	}
	result, err := results.Load(dir)
	testutil.Must(t, err)
	return result
}

func noticeIDs(result *results.Result) []string {
	var ids []string
	for _, notice := range result.Notices {
		ids = append(ids, notice.ID)
	}
	return ids
}

// mustKeep has the test end with the host holding just what it holds now.
func (h *host) mustKeep(t *testing.T) (check func()) {
	before := h.contents(t)
	return func() {
		t.Helper()
		if diff := cmp.Diff(before, h.contents(t)); diff != "" {
			t.Errorf("the host's keys and leases changed:\n%s", diff)
		}
	}
}

func (h *host) compactNow(ctx context.Context) {
	if put, err := h.owner.Put(ctx, "/noise/compaction", ""); err == nil {
		// It fails if another compaction got there first.
		_, _ = h.owner.Compact(ctx, put.Header.Revision)
	}
}

func TestEndpointsAmongOtherClients(t *testing.T) {
	var (
		started      atomic.Pointer[host]
		closingReads atomic.Int32
	)
	// The first revision that the closing read picks is compacted away under it.
	h := startHost(t, 3, intercept(func(ctx context.Context, request any) error {
		if r, isRange := request.(*pb.RangeRequest); isRange && r.GetSerializable() && r.GetRevision() > 0 && closingReads.Add(1) == 1 {
			started.Load().compactNow(ctx)
		}
		return nil
	}))
	started.Store(h)
	h.furnish(t)
	defer h.mustKeep(t)()

	ctx, stop := context.WithCancel(t.Context())
	var neighbour sync.WaitGroup
	defer neighbour.Wait()
	defer stop()
	neighbour.Go(func() {
		for i := 1; ctx.Err() == nil; i++ {
			_, _ = h.owner.Put(ctx, fmt.Sprint("/noise/", i%10), "the owner's value")
			if time.Sleep(5 * time.Millisecond); i%100 == 0 {
				h.compactNow(ctx)
			}
		}
	})
	result := visit(t, exitPass, `
duration: 4s
workloads:
  - {type: pod-churn, pods: 600, rate: 50}
  - {type: event-storm, rate: 50}
  - {type: event-storm, name: fleeting, rate: 20, ttl: 1s}
  - {type: list-storm, rate: 2}
`, h.flag())
	if got := verdictOn(result.Consistency, checker.Convergence); got != checker.OK || closingReads.Load() == 0 {
		t.Errorf("convergence is %s, after %d closing reads", got, closingReads.Load())
	}
	if got, want := noticeIDs(result), []string{"cluster-settings-ignored", "leftovers"}; !slices.Equal(got, want) || len(result.Cluster.Members) != 3 {
		t.Errorf("the notices are %q, and the members %v", got, result.Cluster.Members)
	}
}

func TestEndpointsCompactOnlyIfAllowed(t *testing.T) {
	var maintenanceCalls atomic.Int32
	h := startHost(t, 1, intercept(func(_ context.Context, request any) error {
		switch request.(type) {
		case *pb.CompactionRequest, *pb.DefragmentRequest, *pb.AlarmRequest:
			maintenanceCalls.Add(1)
		}
		return nil
	}))
	defer h.mustKeep(t)()
	if visit(t, exitPass, briefVisit, h.flag()); maintenanceCalls.Load() > 0 {
		t.Error("it did maintenance unasked")
	}
	if visit(t, exitPass, briefVisit, h.flag(), "--allow-maintenance", "--set=duration=2s"); maintenanceCalls.Load() == 0 {
		t.Error("it did not compact")
	}
}

func TestEndpointsWithLittleAccess(t *testing.T) {
	h := startHost(t, 2, withoutStatus, withoutMetrics(t))
	h.furnish(t)
	h.requireLogin(t)
	defer h.mustKeep(t)()
	result := visit(t, exitPass, briefVisit, "--endpoints", h.endpoints[1], "--prefix=/team/", "--user=guest", "--password", guestPassword,
		"--quota=2GiB", "--db-size=1048576")
	want := []string{"cluster-settings-ignored", "no-status", "no-metrics", "some-members", "quota-stated", "size-stated"}
	if got := noticeIDs(result); !slices.Equal(got, want) {
		t.Errorf("the notices are %q, want %q", got, want)
	}
	for _, metric := range []string{"db-size.max", "leader-changes", "alarms", "cpu", "wal-fsync.p99", "compactions"} {
		if value, present := result.Metrics[metric]; present {
			t.Errorf("%s is %v, though nothing told it", metric, value)
		}
	}
}

func TestEndpointsRunWithoutTheFaults(t *testing.T) {
	h := startHost(t, 1)
	scenario := briefVisit + "faults: [{type: kill}]\nexpect: [{metric: errors, during: kill, max: 0}]\n"
	refusal, _ := command(t, "run", scenarioFile(t, scenario), h.flag()).CombinedOutput()
	_, remedy, _ := strings.Cut(string(refusal), ", add ")
	visit(t, exitPass, scenario, append(strings.Fields(remedy), h.flag())...)
}

func TestEndpointsStopBeforeTheQuota(t *testing.T) {
	const quota = 16 << 20
	for name, c := range map[string]struct {
		workload string
		options  []hostOption
	}{
		"a flood":                {workload: "{type: crd-report-flood, reports: 2, size: 512KiB, rate: 2000}"},
		"a starting population":  {workload: "{type: crd-report-flood, reports: 500, size: 100KiB}"},
		"a steady stream":        {workload: "{type: crd-report-flood, reports: 2, size: 100KiB, rate: 20}"},
		"with only /metrics too": {"{type: crd-report-flood, reports: 2, size: 100KiB, rate: 20}", []hostOption{withoutStatus}},
	} {
		// The hosts take turns, since those of one process share their /metrics.
		t.Run(name, func(t *testing.T) {
			h := startHost(t, 1, append(c.options, func(c *embed.Config) { c.QuotaBackendBytes = quota })...)
			defer h.mustKeep(t)()
			result := visit(t, exitInconclusive, "duration: 1m\nworkloads: ["+c.workload+"]", h.flag())
			if !strings.Contains(result.Reasons[0], "below 80% of its quota of 16MiB") || result.Consistency.Verdict != checker.OK {
				t.Errorf("the reasons are %q, and the verdict is %s", result.Reasons, result.Consistency.Verdict)
			}
			if _, err := h.owner.Put(t.Context(), "/noise/after", strings.Repeat("x", 1<<20)); err != nil {
				t.Errorf("the owner cannot write: %v", err)
			}
		})
	}
}

func TestEndpointsRefuseAnAlarmedCluster(t *testing.T) {
	h := startHost(t, 1)
	_, err := pb.NewMaintenanceClient(h.owner.ActiveConnection()).Alarm(t.Context(),
		&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE})
	testutil.Must(t, err)
	if result := visit(t, exitInconclusive, briefVisit, h.flag()); !strings.Contains(result.Reasons[0], "the alarm NOSPACE") {
		t.Errorf("the reasons are %q", result.Reasons)
	}
}

// A longVisit is a run that has keys and leases on its host, and goes on.
type longVisit struct {
	*exec.Cmd
	dir, told, prefix string
	lease             clientv3.LeaseID
}

func startLongVisit(t *testing.T, h *host, flags ...string) longVisit {
	t.Helper()
	v := longVisit{dir: t.TempDir()}
	v.Cmd = command(t, append([]string{"run", scenarioFile(t, briefVisit), "--set=duration=1h", "--out", v.dir, h.flag()}, flags...)...)
	progress, err := v.StderrPipe()
	testutil.Must(t, err)
	testutil.Must(t, v.Start())
	for lines := bufio.NewScanner(progress); !strings.Contains(v.told, "load for"); v.told += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the run ended before its load: %v\n%s", v.Wait(), v.told)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, progress) }()
	v.prefix = regexp.MustCompile(`--prefix (\S+)`).FindStringSubmatch(v.told)[1]

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for v.lease == 0 {
		time.Sleep(10 * time.Millisecond)
		events, err := h.owner.Get(ctx, v.prefix+"registry/events/", clientv3.WithPrefix())
		testutil.Must(t, err)
		for _, kv := range events.Kvs {
			v.lease = clientv3.LeaseID(kv.Lease)
		}
	}
	return v
}

func (v longVisit) interrupt(t *testing.T) *results.Result {
	t.Helper()
	testutil.Must(t, v.Process.Signal(os.Interrupt))
	return v.await(t)
}

// await expects the run to end by itself, and to be inconclusive.
func (v longVisit) await(t *testing.T) *results.Result {
	t.Helper()
	defer time.AfterFunc(2*time.Minute, func() { _ = v.Process.Kill() }).Stop()
	if code := exitCode(v.Wait()); code != exitInconclusive {
		t.Errorf("the exit code is %d", code)
	}
	result, err := results.Load(v.dir)
	testutil.Must(t, err)
	return result
}

// cleanUpAsTold gives a shell the cleanup command that a run printed.
func cleanUpAsTold(t *testing.T, told string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", regexp.MustCompile(`etcdbench cleanup .*`).FindString(told))
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil || !bytes.HasPrefix(output, []byte("Removed from")) {
		t.Errorf("%s: %v:\n%s", cmd, err, output)
	}
	return string(output)
}

func TestEndpointsInterruptLeavesNothing(t *testing.T) {
	h := startHost(t, 1)
	h.furnish(t)
	defer h.mustKeep(t)()
	if result := startLongVisit(t, h).interrupt(t); result.Consistency.Verdict != checker.OK {
		t.Errorf("the verdict is %s: %q", result.Consistency.Verdict, result.Reasons)
	}
}

func TestEndpointsSpareALeaseThatAnotherUses(t *testing.T) {
	h := startHost(t, 1)
	v := startLongVisit(t, h)
	_, err := h.owner.Put(t.Context(), "/borrower", "", clientv3.WithLease(v.lease))
	testutil.Must(t, err)
	result, left := v.interrupt(t), h.contents(t)
	if left.Keys["/borrower"] == 0 || len(left.Keys) != 1 || len(left.Leases) != 1 || !slices.Contains(noticeIDs(result), "not-cleaned-up") {
		t.Errorf("the host holds %v, and the notices are %v", left, result.Notices)
	}
}

func TestEndpointsCleanupAfterAKill(t *testing.T) {
	// Only root gets a list of the leases, since the host has some on other keys.
	for user, password := range map[string]string{"root": "root", "guest": guestPassword} {
		t.Run(user, func(t *testing.T) {
			h := startHost(t, 3)
			h.furnish(t)
			h.requireLogin(t)
			defer h.mustKeep(t)()
			v := startLongVisit(t, h, "--prefix=/team/", "--user", user+":"+password)
			testutil.Must(t, v.Process.Kill())
			_ = v.Wait()
			// This stands for a lease whose first put was never sent.
			_, err := pb.NewLeaseClient(h.owner.ActiveConnection()).LeaseGrant(t.Context(), &pb.LeaseGrantRequest{ID: int64(v.lease) + 100, TTL: 3600})
			testutil.Must(t, err)
			h.stops[2]()

			if output := cleanUpAsTold(t, v.told, "ETCDCTL_PASSWORD="+password); strings.Contains(output, "keys 0") {
				t.Errorf("it says %s", output)
			}
			if output := cleanUpAsTold(t, v.told, "ETCDCTL_USER="+user+":"+password); !strings.Contains(output, "keys 0, leases 0") {
				t.Errorf("the second time it says %s", output)
			}
		})
	}
}

func TestEndpointsCleanupOutOfReach(t *testing.T) {
	output, err := command(t, "cleanup", "--endpoints", unusedAddress(t), "--prefix=/etcdbench-0123456789abcdef/").CombinedOutput()
	if exitCode(err) != exitInconclusive || !bytes.Contains(output, []byte("cannot be reached")) {
		t.Errorf("%v:\n%s", err, output)
	}
}
