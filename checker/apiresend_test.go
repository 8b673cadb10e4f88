package checker

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

func TestAnswersThatMayFollowAResend(t *testing.T) {
	const created = "kubernetes\n1-2 api create pods/a=x -> @2\n"
	for name, c := range map[string]struct {
		script string
		// slow is the verdict as written, and quick that if the calls left no time to resend.
		slow, quick Verdict
	}{
		"an update loses to itself": {"3-4 api update pods/a=y from:2 -> 409\n5-6 api get pods/a -> pods/a=y/3", OK, Violated},
		"a create loses to itself":  {"3-4 api create pods/b=y -> 409\n5-6 api get pods/b -> pods/b=y/3", OK, Violated},
		"a delete loses to itself":  {"3-4 api delete pods/a -> 404\n5-6 api get pods/a -> 404", OK, Violated},
		"a conflict, and the object unchanged": {
			"3-4 api update pods/a=y from:2 -> 409\n5-6 api get pods/a -> pods/a=x/2", Violated, Violated,
		},
		"a 404, and the object still there": {"3-4 api delete pods/a -> 404\n5-6 api get pods/a -> pods/a=x/2", Violated, Violated},
		"an outdated update is stored": {
			"3-4 api update pods/a=y from:2 -> @3\n5-6 api update pods/a=z from:2 -> 409\n7-8 api get pods/a -> pods/a=z/4",
			Violated, Violated,
		},
		"an object is lost before its delete": {"3-4 api get pods/a -> 404\n5-6 api delete pods/a -> 404", Violated, Violated},
		"a patch is applied again after another": {
			"3-8 api patch pods/a=y -> @5\n4-5 api get pods/a -> pods/a=y/3\n6-7 api patch pods/a=z -> @4", OK, Violated,
		},
		"a patch is applied again with no cause": {"3-8 api patch pods/a=y -> @4\n4-5 api get pods/a -> pods/a=y/3", Violated, Violated},
		"a patch comes back after its answer": {
			"3-6 api patch pods/a=y -> @3\n4-5 api patch pods/a=z -> @4\n7-8 api get pods/a -> pods/a=y/5", Violated, Violated,
		},
	} {
		records := parse(created + c.script)
		if report := judge(t, records); report.Verdict != c.slow {
			t.Errorf("%s: want %s, got %s", name, c.slow, render(report))
		}
		for _, record := range records {
			switch r := record.(type) {
			case *history.Call:
				r.Time /= time.Second / time.Millisecond
			case *history.Answer:
				r.Time /= time.Second / time.Millisecond
			}
		}
		if report := judge(t, records); report.Verdict != c.quick {
			t.Errorf("%s, quickly: want %s, got %s", name, c.quick, render(report))
		}
		for _, record := range records {
			if call, is := record.(*history.Call); is {
				call.Member = ""
			}
		}
		if report := judge(t, records); report.Verdict != c.slow {
			t.Errorf("%s, with several endpoints: want %s, got %s", name, c.slow, render(report))
		}
	}
}

// Saved histories have a binding's 409 as a refusal.
func TestBindingThatWasRecordedAsRefusedMayHaveBeenStored(t *testing.T) {
	for status, want := range map[int64]Verdict{statusConflict: OK, 422: Violated} {
		records := parse("kubernetes\n1-2 api create pods/a=x -> @2\n3-4 api patch pods/a=y -> refused busy\n5-6 api get pods/a -> pods/a=y/3")
		for _, record := range records {
			if a, is := record.(*history.Answer); is && a.Outcome == history.Failed {
				a.Response.Status = status
			}
		}
		if report := judge(t, records); report.Verdict != want {
			t.Errorf("%d: want %s, got %s", status, want, render(report))
		}
	}
}
