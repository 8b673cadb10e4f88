package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/units"
)

func (w *world) Shutdown(ctx context.Context, member string) (string, error) {
	time.Sleep(2 * second)
	return "left", w.act(ctx, "shutdown", member, inject.Killed, inject.Running)
}

func (w *world) MoveLeader(ctx context.Context, leader, to string) (string, error) {
	return "moved", w.act(ctx, "move "+leader+" to", to, inject.Running, inject.Running)
}

// Resident has a member grow by 1MiB a second from each start.
func (w *world) Resident(member string) (int64, error) {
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

func TestOtherActions(t *testing.T) {
	move := func(member ...string) Spec { return Spec{Type: "move-leader", Member: member, At: second} }
	limit := func(mib units.Size) Spec {
		spec := on("memory-limit", "m1", 1, 9)
		spec.Settings = &memoryLimit{Limit: mib << 20, Backoff: second}
		return spec
	}
	for name, test := range map[string]struct {
		specs         []Spec
		broken        []string
		want, failure string
	}{
		"stop lasts from the exit": {specs: []Spec{on("stop", "m1", 1, 1)}, want: "3s shutdown m1, 4s restart m1"},
		"stop inside a pause":      {specs: []Spec{on("pause", "m1", 1, 5), on("stop", "m1", 2, 1)}, want: "1s pause m1, 2s kill m1, 6s restart m1"},
		"kill inside a stop":       {specs: []Spec{on("stop", "m1", 1, 4), on("kill", "m1", 4, 1)}, want: "3s shutdown m1, 7s restart m1"},
		"move to another":          {specs: []Spec{move()}, want: "1s move m0 to m1"},
		"move past a broken one":   {specs: []Spec{move()}, broken: []string{"move m0 to m1"}, want: "1s move m0 to m2"},
		"move to one by name":      {specs: []Spec{move("m2")}, want: "1s move m0 to m2"},
		"move to the one in place": {specs: []Spec{move("m0")}, want: "1s move m0 to m1, 1s move m1 to m0"},
		"move that fails":          {specs: []Spec{move("m2")}, broken: []string{"move m0 to m2"}, failure: "broken"},
		"moves need no for": {
			specs: []Spec{{Type: "move-leader", At: second, Every: 5 * second}}, want: "1s move m0 to m1, 6s move m0 to m1",
		},
		"memory above the limit":  {specs: []Spec{limit(3)}, want: "4s kill m1, 5s restart m1, 9s kill m1, 10s restart m1"},
		"memory within the limit": {specs: []Spec{limit(100)}, failure: "within the limit of 100MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{broken: test.broken}
			if err := w.run(t, Plan{}, 12*second, test.specs...); err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(w.actions, ", "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			wantFailure(t, w.records, test.failure)
		})
	}
}

func wantFailure(t *testing.T, records []history.Fault, want string) {
	t.Helper()
	i := slices.IndexFunc(records, func(f history.Fault) bool { return f.Stage == history.FaultFailed })
	if (i >= 0) != (want != "") || i >= 0 && !strings.Contains(records[i].Detail, want) {
		t.Errorf("the records are %+v, want the failure %q", records, want)
	}
}

// idle is a cluster whose throttles never hold anything.
type idle struct{ *world }

func (idle) Throttle(string, float64) (control.Throttle, error) { return idle{}, nil }
func (idle) Held() (int, time.Duration)                         { return 0, 0 }
func (idle) Lift()                                              {}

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

func TestThrottleThatNeverHoldsTookNoEffect(t *testing.T) {
	records, _ := playOnce(t, idle{&world{began: time.Now()}}, Spec{Type: "slow-cpu", For: 20 * time.Millisecond})
	wantFailure(t, records, "m0 was never seen to stop")
}

func TestExternalCommands(t *testing.T) {
	for name, test := range map[string]struct {
		settings              external
		member                inject.Selector
		log, failure, runFail string
	}{
		"a window only": {},
		"all three": {
			settings: external{Start: `say start $ETCDBENCH_FAULT $ETCDBENCH_MEMBERS`, Confirm: "say confirm", Stop: "say stop"},
			member:   inject.Selector{"m0", "m2"}, log: "start mine m0 m2\nconfirm\nstop\n",
		},
		"start fails":     {settings: external{Start: "echo no such disk >&2; exit 3", Stop: "say stop"}, log: "stop\n", failure: "exit status 3: no such disk"},
		"start hangs":     {settings: external{Start: "sleep 600; say late", Timeout: 100 * time.Millisecond}, failure: "did not end in time"},
		"never confirmed": {settings: external{Confirm: "false", Stop: "say stop"}, log: "stop\n", failure: "the confirm command failed"},
		"stop fails":      {settings: external{Stop: "false"}, failure: "could not be undone", runFail: "the stop command failed"},
	} {
		t.Run(name, func(t *testing.T) {
			log, s := filepath.Join(t.TempDir(), "log"), test.settings
			for _, line := range []*string{&s.Start, &s.Confirm, &s.Stop} {
				if *line != "" {
					*line = fmt.Sprintf(`say() { echo "$@" >>%q; }; %s`, log, *line)
				}
			}
			if s.Timeout == 0 {
				s.Timeout = time.Minute
			}
			spec := Spec{Type: "external", Name: "mine", Member: test.member, For: 500 * time.Millisecond, Settings: &s}
			if needsLeave := spec.Needs() == control.CanRunCommands; needsLeave == (test.settings == external{}) {
				t.Errorf("it needs %b", spec.Needs())
			}
			records, err := playOnce(t, &world{began: time.Now()}, spec)
			wantFailure(t, records, test.failure)
			if (err != nil) != (test.runFail != "") || err != nil && !strings.Contains(err.Error(), test.runFail) {
				t.Errorf("Run returned %v", err)
			}
			if got, _ := os.ReadFile(log); string(got) != test.log {
				t.Errorf("the commands said %q, want %q", got, test.log)
			}
		})
	}
}

func TestRepeatThatTheEndOvertakesIsANotice(t *testing.T) {
	w := &world{}
	// Each stop takes 2s, so the rounds fall behind.
	spec := Spec{Type: "stop", Member: inject.Selector{"follower"}, For: second / 2, Every: second}
	if err := w.run(t, Plan{}, 14*second, spec); err != nil || !slices.Contains(w.notices, "fewer-rounds") {
		t.Errorf("the notices are %v, and the error %v", w.notices, err)
	}
	wantFailure(t, w.records, "")
}
