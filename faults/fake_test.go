package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// fakeCluster is a cluster and its history, on the fake clock of a synctest bubble.
type fakeCluster struct {
	began time.Time
	// leader says who leads at a time, or "" for nobody. The default is m0.
	leader func(now time.Duration) string
	// broken holds the actions that fail, such as "kill m1".
	broken []string

	mu      sync.Mutex
	states  map[string]inject.State
	actions []string
	records []history.Fault
	// silenced counts the promises in force that a member does not run.
	silenced map[string]int
	promises map[string][]string
	lies     []string
	notices  []string
}

func (w *fakeCluster) Now() time.Duration { return time.Since(w.began) }

func (w *fakeCluster) Append(r history.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if notice, isNotice := r.(*history.Notice); isNotice {
		w.notices = append(w.notices, notice.ID)
		return
	}
	f := *r.(*history.Fault)
	w.records = append(w.records, f)
	key := fmt.Sprint(f.Name, "#", f.Round)
	switch f.Stage {
	case history.FaultConfirmed:
		w.promises[key] = f.Silenced
		for _, member := range f.Silenced {
			w.silenced[member]++
			if w.states[member] == inject.Running {
				w.lies = append(w.lies, key+" is confirmed while "+member+" runs")
			}
		}
	case history.FaultUndoing:
		for _, member := range w.promises[key] {
			w.silenced[member]--
		}
	}
}

func (w *fakeCluster) Leader(context.Context) (string, error) {
	if w.leader == nil {
		return "m0", nil
	}
	if leader := w.leader(w.Now()); leader != "" {
		return leader, nil
	}
	return "", errors.New("nobody leads")
}

func (w *fakeCluster) act(ctx context.Context, verb, member string, to inject.State, from ...inject.State) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	action := verb + " " + member
	if ctx.Err() != nil || !slices.Contains(from, w.states[member]) || to == inject.Running && w.silenced[member] > 0 {
		w.lies = append(w.lies, fmt.Sprint(w.Now(), " ", action, " is out of turn"))
	}
	if slices.Contains(w.broken, action) {
		return errors.New("broken")
	}
	w.states[member] = to
	w.actions = append(w.actions, fmt.Sprint(w.Now(), " ", action))
	return nil
}

func (w *fakeCluster) Kill(ctx context.Context, member string) (string, error) {
	return "ended", w.act(ctx, "kill", member, inject.Killed, inject.Running, inject.Paused)
}

func (w *fakeCluster) Restart(ctx context.Context, member string) error {
	return w.act(ctx, "restart", member, inject.Running, inject.Killed)
}

func (w *fakeCluster) Pause(ctx context.Context, member string) (string, error) {
	return "stopped", w.act(ctx, "pause", member, inject.Paused, inject.Running)
}

func (w *fakeCluster) Resume(ctx context.Context, member string) error {
	return w.act(ctx, "resume", member, inject.Running, inject.Paused)
}

func (w *fakeCluster) Shutdown(ctx context.Context, member string) (string, error) {
	time.Sleep(2 * second)
	return "left", w.act(ctx, "shutdown", member, inject.Killed, inject.Running)
}

func (w *fakeCluster) MoveLeader(ctx context.Context, leader, to string) (string, error) {
	return "moved", w.act(ctx, "move "+leader+" to", to, inject.Running, inject.Running)
}

// Resident has a member grow by 1MiB a second from each start.
func (w *fakeCluster) Resident(member string) (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.states[member] != inject.Running {
		return 0, errors.New("down")
	}
	var started time.Duration
	for _, action := range w.actions {
		if at, isRestart := strings.CutSuffix(action, " restart "+member); isRestart {
			started, _ = time.ParseDuration(at)
		}
	}
	return int64((w.Now()-started)/second) << 20, nil
}

// run plays the specs on three members until the time to cancel.
func (w *fakeCluster) run(t *testing.T, plan Plan, cancelAt time.Duration, specs ...Spec) (err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w.began, w.states, w.silenced, w.promises = time.Now(), map[string]inject.State{}, map[string]int{}, map[string][]string{}
		ctx, cancel := context.WithTimeout(t.Context(), cancelAt)
		defer cancel()
		plan.Env = envOf(3)
		if err = Run(ctx, w, specs, plan, w); err == nil && w.Now() != cancelAt {
			t.Errorf("Run returned at %v, and was cancelled at %v", w.Now(), cancelAt)
		}
	})
	if w.lies != nil {
		t.Errorf("%+v: %q", specs, w.lies)
	}
	return err
}

func (w *fakeCluster) stages() string {
	var all []string
	for _, f := range w.records {
		all = append(all, fmt.Sprint(f.Time, " ", f.Stage))
	}
	return strings.Join(all, ", ")
}

func playOn(t *testing.T, cluster control.Cluster, w *fakeCluster, specs ...Spec) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w.began, w.states, w.silenced, w.promises = time.Now(), map[string]inject.State{}, map[string]int{}, map[string][]string{}
		ctx, cancel := context.WithTimeout(t.Context(), 10*second)
		defer cancel()
		if err := Run(ctx, cluster, specs, Plan{Env: envOf(3)}, w); err != nil {
			t.Error(err)
		}
	})
}

// wallClock records rounds that have real work to do, and says when the first is over.
type wallClock struct {
	began   time.Time
	over    context.CancelFunc
	mu      sync.Mutex
	records []history.Fault
}

func (c *wallClock) Now() time.Duration { return time.Since(c.began) }

func (c *wallClock) Append(r history.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records = append(c.records, *r.(*history.Fault))
	if r.(*history.Fault).Stage == history.FaultUndoing {
		c.over()
	}
}

func playOnce(t *testing.T, cluster control.Cluster, spec Spec) ([]history.Fault, error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rec := &wallClock{began: time.Now(), over: cancel}
	env := envOf(3)
	env.Duration = time.Hour
	err := Run(ctx, cluster, []Spec{spec}, Plan{Env: env}, rec)
	return rec.records, err
}

func wantFailure(t *testing.T, records []history.Fault, want string) {
	t.Helper()
	i := slices.IndexFunc(records, func(f history.Fault) bool { return f.Stage == history.FaultFailed })
	if (i >= 0) != (want != "") || i >= 0 && !strings.Contains(records[i].Detail, want) {
		t.Errorf("the records are %+v, want the failure %q", records, want)
	}
}
