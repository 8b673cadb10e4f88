package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestMain(m *testing.M) {
	etcdbin.ServeIfMember()
	os.Exit(m.Run())
}

const oneMember = "{seed: 7, duration: 500ms, cluster: {members: 1}, workloads: [{type: event-storm, rate: 20}]}"

func newPlan(t *testing.T, overrides ...string) Plan {
	t.Helper()
	s, err := scenarios.Load(testutil.WriteFile(t, filepath.Join(t.TempDir(), "scenario.yaml"), oneMember), overrides...)
	testutil.Must(t, err)
	return Plan{Scenario: s, Dir: t.TempDir()}
}

// onEtcd is newPlan with a real member.
func onEtcd(t *testing.T, overrides ...string) Plan {
	t.Helper()
	testutil.NeedsEtcd(t)
	plan := newPlan(t, overrides...)
	config := local.Config{Settings: plan.Scenario.Cluster, LogDir: t.TempDir()}
	plan.Start = func(ctx context.Context, rec history.Recorder) (cluster.Cluster, error) {
		config.Recorder = rec
		return local.Start(ctx, config)
	}
	return plan
}

// fakeCluster starts, but cannot be described.
type fakeCluster struct {
	cluster.Cluster
	stopErr error
}

func (fakeCluster) Describe(context.Context) (history.Cluster, error) {
	return history.Cluster{}, errors.New("no status")
}

func (c fakeCluster) Stop() error { return c.stopErr }

// An outline is what a history says of the course of its run.
type outline struct {
	phases          []history.PhaseName
	aborts, notices []string
	calls           map[history.Purpose]int
}

func outlineOf(t *testing.T, dir string) outline {
	t.Helper()
	o := outline{calls: map[history.Purpose]int{}}
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		testutil.Must(t, err)
		switch r := record.(type) {
		case *history.Phase:
			o.phases = append(o.phases, r.Name)
		case *history.Abort:
			o.aborts = append(o.aborts, r.Reason)
		case *history.Notice:
			o.notices = append(o.notices, r.ID+": "+r.Text)
		case *history.Call:
			o.calls[r.Purpose]++
		}
	}
	return o
}

func mustRecord(interrupt context.Context, t *testing.T, plan Plan) outline {
	t.Helper()
	if began, err := Record(t.Context(), interrupt, plan); !began || err != nil {
		t.Fatalf("began: %t, error: %v", began, err)
	}
	return outlineOf(t, plan.Dir)
}

var allPhases = []history.PhaseName{
	history.PhasePopulate, history.PhaseLoad, history.PhaseDrain, history.PhaseClosing, history.PhaseDone,
}

func TestARunRecordsEveryPhaseAndJudgesNothing(t *testing.T) {
	plan := onEtcd(t)
	var observed atomic.Int64
	plan.Observe = func(record history.Record) {
		if call, is := record.(*history.Call); is && call.Purpose == history.PurposeLoad {
			observed.Add(1)
		}
	}
	got := mustRecord(t.Context(), t, plan)
	if !slices.Equal(got.phases, allPhases) || got.aborts != nil || got.calls[history.PurposeClosing] == 0 {
		t.Errorf("the history has %+v", got)
	}
	if n := got.calls[history.PurposeLoad]; n == 0 || int64(n) != observed.Load() {
		t.Errorf("%d calls of the load were recorded, and %d observed", n, observed.Load())
	}
	if files, _ := os.ReadDir(plan.Dir); len(files) != 2 || !resultdir.Exists(filepath.Join(plan.Dir, resultdir.ScenarioFile)) {
		t.Errorf("it left %v, want only the history and the scenario", files)
	}
}

func TestAnInterruptEndsTheLoadButNotTheClosingRead(t *testing.T) {
	plan := onEtcd(t, "duration=1h")
	interrupt, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	plan.Observe = func(record history.Record) {
		if phase, is := record.(*history.Phase); is && phase.Name == history.PhaseLoad {
			cancel(errors.New("enough"))
		}
	}
	got := mustRecord(interrupt, t, plan)
	if !slices.Equal(got.phases, allPhases) || !slices.Equal(got.aborts, []string{"enough"}) || got.calls[history.PurposeClosing] == 0 {
		t.Errorf("the history has %+v", got)
	}
}

func TestAShardThatCannotStartWithTheOthersSendsNoLoad(t *testing.T) {
	for want, startAt := range map[string]time.Time{"after --start-at": time.Now(), "cannot meet": {}} {
		plan := onEtcd(t)
		plan.Shard = &Shard{Shard: history.Shard{Count: 1}, StartAt: startAt}
		got := mustRecord(t.Context(), t, plan)
		if slices.Contains(got.phases, history.PhaseLoad) || len(got.aborts) != 1 || !strings.Contains(got.aborts[0], want) {
			t.Errorf("the history has %+v, want no load and %q", got, want)
		}
	}
}

func TestTroubleWithTheClusterIsRecordedAndItIsStopped(t *testing.T) {
	plan := newPlan(t)
	plan.Start = func(context.Context, history.Recorder) (cluster.Cluster, error) {
		return fakeCluster{stopErr: errors.New("still busy")}, nil
	}
	got := mustRecord(t.Context(), t, plan)
	if !slices.Equal(got.aborts, []string{"no status"}) || !slices.Equal(got.notices, []string{"not-cleaned-up: still busy"}) ||
		!slices.Equal(got.phases, []history.PhaseName{history.PhaseDone}) {
		t.Errorf("the history has %+v", got)
	}
}

func TestNeitherClusterWaitsForOneThatDidNotStart(t *testing.T) {
	plan := newPlan(t, "cluster.events.members=1", "workloads=[{type: event-storm}, {type: pod-churn}]")
	plan.Start = func(ctx context.Context, _ history.Recorder) (cluster.Cluster, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	plan.StartEvents = func(context.Context, history.Recorder) (cluster.Cluster, error) { return nil, errors.New("no port") }
	main := mustRecord(t.Context(), t, plan)
	events := outlineOf(t, filepath.Join(plan.Dir, resultdir.Events))
	if !slices.Equal(main.aborts, []string{"the load on the other cluster could not start"}) || !slices.Equal(events.aborts, []string{"no port"}) {
		t.Errorf("the histories have %+v and %+v", main, events)
	}
}

func TestAHistoryIsNeverOverwritten(t *testing.T) {
	plan := newPlan(t)
	file := testutil.WriteFile(t, filepath.Join(plan.Dir, history.FileName), "another run's")
	began, err := Record(t.Context(), t.Context(), plan)
	if left, _ := os.ReadFile(file); began || !errors.Is(err, os.ErrExist) || string(left) != "another run's" {
		t.Errorf("began: %t, error: %v, and the file has %q", began, err, left)
	}
}
