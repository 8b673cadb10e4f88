package results_test

import (
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestNoticesFromTheTraffic(t *testing.T) {
	queued := func(r *run, slowest time.Duration) {
		for _, op := range r.steady(5*s, 10*s, 0, history.Completed) {
			for range 2 {
				r.op(op.Due-origin, s, history.Completed).Queued = true
				r.op(op.Due-origin, s, history.Completed).Queued = true
			}
		}
		r.answer(r.call(s, put(1)), slowest, history.Succeeded, history.Response{})
	}
	for name, c := range map[string]struct {
		arrange func(*run)
		want    []string
	}{
		"none":              {func(r *run) { r.fault("f", 0, s, 2*s, "m0") }, nil},
		"fault in a lull":   {func(r *run) { r.fault("f", 0, 6*s, 8*s, "m0") }, []string{"idle-fault"}},
		"alarm":             {func(r *run) { r.status(s, "m0", history.Status{Alarms: []string{"NOSPACE"}}) }, []string{"alarm"}},
		"too few objects":   {func(r *run) { queued(r, ms) }, []string{"self-queued"}},
		"queued by a stall": {func(r *run) { queued(r, s) }, nil},
		"hopeless workload": {func(r *run) {
			r.header.Workloads = append(r.header.Workloads, history.Workload{Name: "big", End: 10 * s})
			r.op(s, ms, history.Refused).Workload = "big"
		}, []string{"no-success"}},
	} {
		r := newRun(10 * s)
		r.steady(0, 5*s, ms, history.Completed)
		c.arrange(r)
		var got []string
		for _, notice := range r.evaluate(t).Notices {
			got = append(got, notice.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the notices are %v, want %v", name, got, c.want)
		}
	}
}

func TestErrorsAreNamed(t *testing.T) {
	r := newRun(10 * s)
	for _, message := range []string{"full", "a timeout", "full"} {
		r.op(s, ms, history.Refused).Error = message
	}
	if got, want := r.evaluate(t).Errors, []results.ErrorCount{{Message: "full", Count: 2}, {Message: "a timeout", Count: 1}}; !slices.Equal(got, want) {
		t.Errorf("the errors are %v, want %v", got, want)
	}
}
