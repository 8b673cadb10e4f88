package results_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/internal/synthetic"
)

func counting(records history.Records, passes *int) history.Records {
	return func(yield func(history.Record, error) bool) {
		*passes++
		records(yield)
	}
}

// withLateFaults appends the records of a round from one stage on only once the requests are so much later.
func withLateFaults(records history.Records, stage history.FaultStage, by time.Duration) history.Records {
	return func(yield func(history.Record, error) bool) {
		var held []history.Fault
		for record, err := range records {
			if fault, isFault := record.(*history.Fault); isFault && (fault.Stage == stage || len(held) > 0) {
				held = append(held, *fault)
				continue
			}
			if call, isCall := record.(*history.Call); isCall && len(held) > 0 && call.Time > held[0].Time+by {
				if !yield(&held[0], nil) {
					return
				}
				held = held[1:]
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

func TestOnePassGivesWhatTwoDo(t *testing.T) {
	run := synthetic.Run{Duration: 18 * s, Rate: 1500, Keys: 100, Workloads: 2, FaultEvery: 14 * s, Compaction: 3 * s}
	steady := edited(run.Records, func(record history.Record) {
		switch r := record.(type) {
		case *history.Header:
			r.Workloads[0].Nodes = run.Keys
			r.Workloads[0].Interval = s
			r.Workloads[0].Grace = s
		case *history.Cluster:
			r.SteadyState = &history.SteadyState{Cycle: time.Minute, FirstTick: s}
		}
	})
	var first string
	for _, c := range []struct {
		name    string
		records history.Records
		passes  int
	}{
		{"in order", steady, 1},
		{"a start that is a little late", withLateFaults(steady, history.FaultStarting, s/2), 1},
		{"a start that is far too late", withLateFaults(steady, history.FaultStarting, 6*s), 2},
		{"an end that is far too late", withLateFaults(steady, history.FaultEnded, 6*s), 2},
	} {
		passes := 0
		got := jsonOf(t, evaluateRecords(t, counting(c.records, &passes)))
		if first == "" {
			first = got
		}
		if got != first || passes != c.passes {
			t.Errorf("%s: it took %d passes, want %d, and the result has changed by\n%s",
				c.name, passes, c.passes, cmp.Diff(first, got))
		}
	}
}

func TestALoadThatEndsEarlyIsMeasuredToItsEnd(t *testing.T) {
	run := synthetic.Run{Duration: 6 * s, Rate: 1500, Keys: 100, Workloads: 1}
	planned, early := evaluateRecords(t, run.Records), evaluateRecords(t, edited(run.Records, planForADay))
	if d := cmp.Diff(planned.Series, early.Series) + cmp.Diff(planned.Metrics, early.Metrics); d != "" {
		t.Error(d)
	}
}

func TestAMeterBesideAReaderThatStartsAnewNeedsNoPassOfItsOwn(t *testing.T) {
	run := synthetic.Run{Duration: 3 * s, Rate: 1000, Keys: 100, Workloads: 1}
	meter, passes := results.NewMeter(), 0
	for _, until := range []time.Duration{2 * s, s, time.Hour, 2 * s} {
		for record, err := range meter.Beside(run.Records) {
			if err != nil {
				t.Fatal(err)
			}
			if record.When() > until {
				break
			}
		}
	}
	measured, err := meter.Finish(counting(run.Records, &passes))
	testutil.Must(t, err)
	got := jsonOf(t, measured.Evaluate(checker.Report{Verdict: checker.OK}))
	if d := cmp.Diff(jsonOf(t, evaluateRecords(t, run.Records)), got); d != "" || passes > 0 {
		t.Errorf("it took %d more passes:\n%s", passes, d)
	}
}
