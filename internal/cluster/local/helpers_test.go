package local

import (
	"context"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestMain(m *testing.M) {
	etcdbin.ServeIfMember()
	if dir := os.Getenv(harnessDir); dir != "" {
		playHarness(dir)
	}
	goleak.VerifyTestMain(m)
}

// waitLimit ends a wait that would otherwise hang. No test measures against it.
const waitLimit = 2 * time.Minute

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%s holds %v (%v), want nothing", dir, left, err)
	}
}

// memoryRecorder is a history.Recorder that keeps what a cluster and its faults append.
type memoryRecorder struct {
	mu      sync.Mutex
	events  []history.MemberEvent
	faults  []history.Fault
	notices []history.Notice
}

var epoch = time.Now()

func (*memoryRecorder) Now() time.Duration { return time.Since(epoch) }

func (m *memoryRecorder) Append(r history.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch r := r.(type) {
	case *history.MemberEvent:
		m.events = append(m.events, *r)
	case *history.Fault:
		m.faults = append(m.faults, *r)
	case *history.Notice:
		m.notices = append(m.notices, *r)
	}
}

// life gives a member's changes between spaces, and the detail of the last.
func (m *memoryRecorder) life(member string) (changes, detail string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.events {
		if e.Member == member {
			changes, detail = changes+" "+string(e.Change), e.Detail
		}
	}
	return strings.TrimSpace(changes), detail
}

func (m *memoryRecorder) reached(name string, stage history.FaultStage) (history.Fault, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.faults {
		if f.Name == name && f.Stage == stage {
			return f, true
		}
	}
	return history.Fault{}, false
}

func configure(t *testing.T, members int, flags ...scenarios.Flag) (Config, *memoryRecorder) {
	t.Helper()
	testutil.NeedsEtcd(t)
	rec := &memoryRecorder{}
	return Config{
		Settings: scenarios.Cluster{Members: members, Flags: flags},
		DataDirs: []string{t.TempDir()}, LogDir: t.TempDir(), Recorder: rec,
	}, rec
}

func start(t *testing.T, cfg Config) *Cluster {
	t.Helper()
	c, err := Start(limited(t), cfg)
	testutil.Must(t, err)
	t.Cleanup(func() { testutil.Must(t, c.Stop()) })
	return c
}

func connect(t *testing.T, c *Cluster, member int) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.Members()[member].Endpoint}, Logger: zap.NewNop()})
	testutil.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// put writes through any election that a busy machine causes.
func put(t *testing.T, client *clientv3.Client, key, value string) (revision int64) {
	t.Helper()
	testutil.Eventually(t, "a put succeeds", func() bool {
		resp, err := client.Put(limited(t), key, value)
		if err == nil {
			revision = resp.Header.Revision
		}
		return err == nil
	})
	return revision
}

func awaitLeader(t *testing.T, c *Cluster) (leader string) {
	t.Helper()
	testutil.Eventually(t, "there is a leader", func() bool {
		leader, _ = c.Leader(limited(t))
		return leader != ""
	})
	return leader
}

func pidOf(m *member) int {
	return m.State().PID
}

func stopped(pid int) (string, error) { return (&process.Process{PID: pid}).Frozen() }

// gone takes a zombie for gone, since a container may have nobody to reap it.
func gone(pid int) bool {
	if syscall.Kill(pid, 0) != nil {
		return true
	}
	_, err := stopped(pid)
	return err != nil && strings.HasSuffix(err.Error(), "state Z")
}

// parseFlags reads name=value pairs between spaces.
func parseFlags(text string) (flags []scenarios.Flag) {
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		flags = append(flags, scenarios.Flag{Name: name, Value: value})
	}
	return flags
}
