package checker

import (
	"slices"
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
