package checker

import (
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

// Taking a member's answers out of a history must leave a legal one.
func TestWhateverADamagedMemberSaysIsExcused(t *testing.T) {
	t.Parallel()
	excused := 0
	for seed := range runs(60) {
		config := troubled(seed)
		records := simulation.History(config)
		middle := len(records) / 2
		damage := &history.Damage{Time: records[middle].When(), Member: "m1"}
		records = slices.Insert(records, middle, history.Record(damage))
		asked := map[uint64]bool{}
		for _, record := range records[middle:] {
			switch r := record.(type) {
			case *history.Call:
				asked[r.ID] = r.Member == damage.Member
			case *history.Answer:
				if asked[r.Call] {
					r.Response = history.Response{Revision: 1}
				}
			}
		}
		report := judge(t, records)
		if excused += len(report.Excused); report.Verdict == Violated {
			t.Fatalf("%+v\n%s", config, render(report))
		}
	}
	if excused == 0 {
		t.Error("the damage broke nothing")
	}
}

func TestAnElectionSpreadsDamageOnlyIfTheMemberCanHaveSwayedIt(t *testing.T) {
	const (
		wiped    = "1-2 put a=x -> @2;3-4 put a=y -> @3;4 m0 term 2 leader:m0;5 m1 stopped;5 m1 damage;"
		elected  = "10 m2 term 3 leader:m2;"
		caughtUp = "6 m1 started;7-8 put b=z ifmod:0 -> @4;9 m0 term 2 leader:m0 at:4;"
	)
	for name, c := range map[string]struct {
		script  string
		excused bool
	}{
		"it stayed down":              {elected, false},
		"it refused to start":         {"6 m1 started;6 m1 crashed exit:1;" + elected, false},
		"it was about to refuse":      {"10 m1 started;" + elected + "11 m1 crashed exit:1;", false},
		"it started afterwards":       {elected + "11 m1 started;12 m1 term 3 leader:m2;", false},
		"the others had caught up":    {caughtUp + "9 m2 term 2 leader:m0 at:4;" + elected, false},
		"it gave a status":            {"9 m1 started;9 m1 term 2;10 m1 crashed exit:1;" + elected, true},
		"it lived on":                 {"6 m1 started;" + elected, true},
		"it lived for a while":        {"6 m1 started;" + elected + "11 m1 crashed exit:1;", true},
		"raft panicked":               {"6 m1 started;6 m1 crashed exit:2;" + elected, true},
		"it was killed":               {"6 m1 started;6 m1 stopped;" + elected, true},
		"it joined an open election":  {"6 m2 term 3;7 m1 started;" + elected, true},
		"it ran for a later election": {elected + "11 m1 started;12 m0 term 4 leader:m0;", true},
		"another was behind":          {caughtUp + "9 m2 term 2 leader:m0 at:3;" + elected, true},
		"it has another's ID":         {"5 begin swap-data;" + caughtUp + "9 m2 term 2 leader:m0 at:4;" + elected, true},
	} {
		script := wiped + c.script + "20-21 m2 get a -> a=x/2/2/1 @2"
		report := judge(t, parse(strings.ReplaceAll(script, ";", "\n")))
		if (report.Verdict != Violated) != c.excused || c.excused && len(report.Excused) == 0 {
			t.Errorf("%s:\n%s", name, render(report))
		}
	}
}
