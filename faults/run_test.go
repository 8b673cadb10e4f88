package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

func TestRoundIsRecorded(t *testing.T) {
	var w fakeCluster
	if err := w.run(t, Plan{Start: 100 * second}, 110*second, Spec{Type: "kill", Member: inject.Selector{"m2", "m1"}, At: second, For: 2 * second}); err != nil {
		t.Fatal(err)
	}
	both := []string{"m1", "m2"}
	want := []history.Fault{
		{Time: 101 * second, Stage: history.FaultStarting, Leader: "m0"},
		{Time: 101 * second, Stage: history.FaultConfirmed, Detail: "m1: ended; m2: ended", Silenced: both},
		{Time: 103 * second, Stage: history.FaultUndoing},
		{Time: 103 * second, Stage: history.FaultEnded},
	}
	for i := range want {
		want[i].Name, want[i].Type, want[i].Members = "kill", "kill", both
	}
	if diff := cmp.Diff(want, w.records); diff != "" {
		t.Error(diff)
	}
}

func on(kind, member string, at, lasts time.Duration) Spec {
	return Spec{Type: kind, Name: fmt.Sprint(kind, member, at), Member: inject.Selector{member}, At: at * second, For: lasts * second} //nolint:durationcheck // They count seconds.
}

func TestActions(t *testing.T) {
	lateElection := func(now time.Duration) string {
		if now < 3*second {
			return ""
		}
		return "m2"
	}
	for name, test := range map[string]struct {
		specs  []Spec
		leader func(time.Duration) string
		want   string
	}{
		"no faults":            {},
		"to the end":           {specs: []Spec{on("pause", "m1", 1, 0)}, want: "1s pause m1, 12s resume m1"},
		"past the end":         {specs: []Spec{on("kill", "m1", 9, 2)}, want: "9s kill m1, 11s restart m1"},
		"past the drain":       {specs: []Spec{on("kill", "m1", 9, 60)}, want: "9s kill m1, 12s restart m1"},
		"pauses overlap":       {specs: []Spec{on("pause", "m1", 1, 3), on("pause", "m1", 2, 4)}, want: "1s pause m1, 6s resume m1"},
		"pause inside a kill":  {specs: []Spec{on("kill", "m1", 1, 5), on("pause", "m1", 2, 1)}, want: "1s kill m1, 6s restart m1"},
		"kill inside a pause":  {specs: []Spec{on("pause", "m1", 1, 5), on("kill", "m1", 2, 1)}, want: "1s pause m1, 2s kill m1, 6s restart m1"},
		"one follows another":  {specs: []Spec{on("kill", "m1", 1, 1), on("pause", "m2", 2, 1)}, want: "1s kill m1, 2s restart m1, 2s pause m2, 3s resume m2"},
		"the healthy follower": {specs: []Spec{on("kill", "m1", 1, 4), on("kill", "follower", 2, 1)}, want: "1s kill m1, 2s kill m2, 3s restart m2, 5s restart m1"},
		"past a fault on all":  {specs: []Spec{on("external", "all", 0, 9), on("kill", "m1", 1, 4), on("kill", "follower", 2, 1)}, want: "1s kill m1, 2s kill m2, 3s restart m2, 5s restart m1"},
		"names need no leader": {specs: []Spec{on("kill", "m1", 1, 1)}, leader: lateElection, want: "1s kill m1, 2s restart m1"},
		"a late round keeps its length and its place": {
			specs: []Spec{on("kill", "leader", 1, 2), on("kill", "m0", 4, 2)}, leader: lateElection,
			want: "3s kill m2, 5s restart m2, 5s kill m0, 7s restart m0",
		},
		"each round asks who leads": {
			specs:  []Spec{{Type: "pause", At: second, For: second, Every: 4 * second}},
			leader: func(now time.Duration) string { return fmt.Sprint("m", int(now/(4*second))) },
			want:   "1s pause m0, 2s resume m0, 5s pause m1, 6s resume m1, 9s pause m2, 10s resume m2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := fakeCluster{leader: test.leader}
			if err := w.run(t, Plan{}, 12*second, test.specs...); err != nil {
				t.Error(err)
			}
			if got := strings.Join(w.actions, ", "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			if strings.Contains(w.stages(), "failed") {
				t.Errorf("the stages are %s", w.stages())
			}
		})
	}
}

func TestStagesWhenThingsGoWrong(t *testing.T) {
	nobody := func(time.Duration) string { return "" }
	spec := Spec{Type: "kill", Member: inject.Selector{"leader", "m1"}, At: second, For: 2 * second}
	for name, test := range map[string]struct {
		fakeCluster      *fakeCluster
		cancelAt         time.Duration
		want, actions    string
		detail, runError string
	}{
		"interrupt before": {fakeCluster: &fakeCluster{}, cancelAt: second / 2},
		"interrupt during": {
			fakeCluster: &fakeCluster{}, cancelAt: 2 * second, want: "1s starting, 1s confirmed, 2s undoing, 2s ended",
			actions: "1s kill m0, 1s kill m1, 2s restart m0, 2s restart m1",
		},
		"no leader in the run": {fakeCluster: &fakeCluster{leader: nobody}, cancelAt: 10 * second, want: "10s failed", detail: "nobody leads"},
		"no leader for long":   {fakeCluster: &fakeCluster{leader: nobody}, cancelAt: 60 * second, want: "16s failed", detail: "nobody leads"},
		"a leader after the load": {
			fakeCluster: &fakeCluster{leader: func(now time.Duration) string { return map[bool]string{true: "m0"}[now > 11*second] }}, cancelAt: 20 * second,
			want: "11.02s failed", detail: "the load ended before it could start",
		},
		"one kill of two fails": {
			fakeCluster: &fakeCluster{broken: []string{"kill m1"}}, cancelAt: 10 * second, want: "1s starting, 1s failed, 1s undoing, 1s ended",
			actions: "1s kill m0, 1s restart m0", detail: "took no effect: m1: broken",
		},
		"a restart fails": {
			fakeCluster: &fakeCluster{broken: []string{"restart m0"}}, cancelAt: 10 * second, want: "1s starting, 1s confirmed, 3s undoing, 3s failed",
			actions: "1s kill m0, 1s kill m1, 3s restart m1", detail: "m0: broken", runError: `fault "kill" could not be undone: m0: broken`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := test.fakeCluster
			var runError string
			if err := w.run(t, Plan{}, test.cancelAt, spec); err != nil {
				runError = err.Error()
			}
			slices.Sort(w.actions)
			got := []string{w.stages(), strings.Join(w.actions, ", "), runError}
			if diff := cmp.Diff([]string{test.want, test.actions, test.runError}, got); diff != "" {
				t.Error(diff)
			}
			for _, f := range w.records {
				if f.Stage == history.FaultFailed && !strings.Contains(f.Detail, test.detail) {
					t.Errorf("it failed with %q, want %q", f.Detail, test.detail)
				}
			}
		})
	}
}

func TestClusterWithoutProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &fakeCluster{began: time.Now()}
		ctx, cancel := context.WithTimeout(t.Context(), second)
		defer cancel()
		err := Run(ctx, struct{ control.Cluster }{w}, []Spec{{Type: "pause"}}, Plan{Env: envOf(3)}, w)
		if got := w.stages(); err != nil || got != "0s starting, 0s failed" {
			t.Errorf("got %s, and the error %v", got, err)
		}
	})
}

func TestInvalidSpecIsNotRun(t *testing.T) {
	for _, spec := range []Spec{{Type: "flood"}, {Type: "kill", Member: inject.Selector{"m9"}}} {
		var w fakeCluster
		if err := w.run(t, Plan{}, 10*second, Spec{Type: "pause"}, spec); err == nil || w.records != nil {
			t.Errorf("%+v gives the error %v and the stages %q", spec, err, w.stages())
		}
	}
}

// Whatever the overlap, no member runs while a round says that it does not, all
// run in the end, and the same seed picks the same members.
func TestAnySchedule(t *testing.T) {
	words := append([]string{"m0", "m1", "m2", "east"}, inject.Keywords...)
	rapid.Check(t, func(r *rapid.T) {
		seconds := func(label string, low, high int) time.Duration {
			return time.Duration(rapid.IntRange(low, high).Draw(r, label)) * second
		}
		var specs []Spec
		for i := range rapid.IntRange(1, 5).Draw(r, "faults") {
			spec := Spec{
				Name: fmt.Sprint("f", i), Type: rapid.SampledFrom([]string{"kill", "pause"}).Draw(r, "type"),
				Member: inject.Selector{rapid.SampledFrom(words).Draw(r, "member")}, At: seconds("at", 0, 9), For: seconds("for", 0, 4),
			}
			if spec.For > 0 && rapid.Bool().Draw(r, "repeats") {
				spec.Every = spec.For + seconds("gap", 1, 3)
			}
			specs = append(specs, spec)
		}
		plan := Plan{Seed: rapid.Uint64().Draw(r, "seed")}
		var picks [2][]string
		for i := range picks {
			var w fakeCluster
			if err := w.run(t, plan, 10*second, specs...); err != nil || w.lies != nil {
				r.Fatal(err, w.lies)
			}
			for member, state := range w.states {
				if state != inject.Running {
					r.Fatalf("%s does not run in the end", member)
				}
			}
			for _, f := range w.records {
				picks[i] = append(picks[i], fmt.Sprint(f.Name, f.Round, f.Stage, f.Members))
			}
			slices.Sort(picks[i])
		}
		if diff := cmp.Diff(picks[0], picks[1]); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestRepeatThatTheEndOvertakesIsANotice(t *testing.T) {
	w := &fakeCluster{}
	// Each stop takes 2s, so the rounds fall behind.
	spec := Spec{Type: "stop", Member: inject.Selector{"follower"}, For: second / 2, Every: second}
	if err := w.run(t, Plan{}, 14*second, spec); err != nil || !slices.Contains(w.notices, "fewer-rounds") {
		t.Errorf("the notices are %v, and the error %v", w.notices, err)
	}
	wantFailure(t, w.records, "")
}
