package faults

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/inject"
)

const ms = time.Millisecond

// exchange is a call to m2 and its answer.
type exchange struct {
	at       time.Duration
	request  history.Request
	outcome  history.Outcome
	response history.Response
}

var put = history.Request{Put: &history.Put{Key: "k"}}

func acks(times ...time.Duration) (all []exchange) {
	for _, at := range times {
		all = append(all, exchange{at: at, request: put, outcome: history.Succeeded})
	}
	return all
}

// underLoad plays the specs for 10s, and gives what was done to the members.
func underLoad(t *testing.T, seed uint64, load []exchange, specs ...Spec) (w *fakeCluster, actions string) {
	t.Helper()
	w = &fakeCluster{states: map[string]inject.State{}, silenced: map[string]int{}, promises: map[string][]string{}}
	synctest.Test(t, func(t *testing.T) {
		w.began = time.Now()
		plan := Plan{Env: envOf(3), Seed: seed, Answers: Specs(specs).Answers()}
		for i, e := range load {
			time.AfterFunc(e.at, func() {
				plan.Answers.Observe(&history.Call{ID: uint64(i), Member: "m2", Request: e.request})
				plan.Answers.Observe(&history.Answer{Call: uint64(i), Time: w.Now(), Outcome: e.outcome, Response: e.response})
			})
		}
		ctx, cancel := context.WithTimeout(t.Context(), plan.Duration)
		defer cancel()
		if err := Run(ctx, w, specs, plan, w); err != nil {
			t.Error(err)
		}
	})
	return w, strings.Join(w.actions, ", ")
}

func TestFaultsFollowEvents(t *testing.T) {
	source, swap := inject.Selector{"source"}, history.Request{Txn: &history.Txn{Then: []history.Request{put}}}
	for name, test := range map[string]struct {
		load  []exchange
		specs []Spec
		want  string
	}{
		"the first ack once armed": {
			acks(500*ms, 1200*ms, 1300*ms),
			[]Spec{{Type: "kill", After: inject.Ack, Member: source, At: second, For: second}}, "1.2s kill m2, 2.2s restart m2",
		},
		"no answer but an ack": {
			[]exchange{
				{1 * second, put, history.Unknown, history.Response{}},
				{2 * second, history.Request{Range: &history.Range{}}, history.Succeeded, history.Response{}},
				{3 * second, swap, history.Succeeded, history.Response{}},
				{4 * second, history.Request{Delete: &history.Delete{}}, history.Succeeded, history.Response{}},
				{5 * second, history.Request{Compact: &history.AtRevision{}}, history.Succeeded, history.Response{}},
				{6 * second, swap, history.Succeeded, history.Response{Succeeded: true}},
			},
			[]Spec{{Type: "kill", After: inject.Ack, For: second}, {Type: "pause", After: inject.Compaction, Member: source, For: 100 * ms}},
			"5s pause m2, 5.1s resume m2, 6s kill m0, 7s restart m0",
		},
		"rounds never overlap": {
			acks(1900*ms, 2100*ms, 3*second),
			[]Spec{{Type: "kill", After: inject.Ack, For: second, Every: 2 * second}}, "1.9s kill m0, 2.9s restart m0, 3s kill m0, 4s restart m0",
		},
		"a wait": {nil, []Spec{{Type: "kill", After: inject.Ack, At: second, Wait: second, For: second}}, "2s kill m0, 3s restart m0"},
		"a start at the moment of arming, and an end": {
			nil,
			[]Spec{
				{Type: "external", Name: "first", Member: inject.Selector{"m1"}, At: second, For: 2 * second},
				{Type: "pause", After: "first", Member: source, At: second, For: second},
				{Type: "kill", After: "first.end", For: second},
			},
			"1s pause m1, 2s resume m1, 3s kill m0, 4s restart m0",
		},
	} {
		w, got := underLoad(t, 1, test.load, test.specs...)
		if got != test.want || strings.Contains(w.stages(), "failed") {
			t.Errorf("%s: got %q with %s, want %q", name, got, w.stages(), test.want)
		}
	}
}

func TestEventThatNeverComesFailsTheFault(t *testing.T) {
	w, actions := underLoad(t, 1, acks(second), Spec{Type: "kill", After: inject.Ack, At: 2 * second})
	if actions != "" || w.stages() != "10s failed" || !strings.Contains(w.records[0].Detail, "before the ack") {
		t.Errorf("did %q, and recorded %+v", actions, w.records)
	}
}

func TestDelayFollowsTheSeed(t *testing.T) {
	start := func(seed uint64) time.Duration {
		w, _ := underLoad(t, seed, acks(second), Spec{Type: "kill", After: inject.Ack, Within: 50 * ms})
		if cause := *w.records[0].After; cause != (history.Trigger{Event: "ack", Time: second, Member: "m2"}) {
			t.Errorf("the cause is %+v", cause)
		}
		return w.records[0].Time - second
	}
	if a, b := start(1), start(2); a == b || a != start(1) || min(a, b) < 0 || max(a, b) > 50*ms {
		t.Errorf("the delays are %v and %v", a, b)
	}
}

func TestInvalidEvents(t *testing.T) {
	env := envOf(3)
	env.Faults = []Spec{{Name: "a", After: "b.end", For: second}, {Name: "b", After: "kill", For: second}, {Name: "endless"}, {Type: "snapshot"}}
	for want, spec := range map[string]Spec{
		`did you mean "election"?`:         {After: "elektion"},
		"(kill after a after b after kill": {After: "a"},
		"(kill after kill)":                {After: "kill"},
		`give that fault a "for"`:          {After: "endless.end"},
		"both an event and a fault":        {After: inject.RaftSnapshot},
		`has "within"`:                     {Within: second},
		`has "wait"`:                       {Wait: second},
		"source of an event":               {Member: inject.Selector{"source"}},
		"until the run ends":               {After: inject.Ack, At: 9 * second, Wait: second},
	} {
		with := env
		spec.Type = "kill"
		with.Faults = append(slices.Clone(env.Faults), spec)
		if got := problems(spec, with); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%+v gives %q, want one problem with %q", spec, got, want)
		}
	}
}
