package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// An exchange is a call that succeeded, with its answer.
type exchange struct {
	*history.Call
	answer *history.Answer
}

func exchanges(records []history.Record) []exchange {
	calls := map[uint64]*history.Call{}
	var all []exchange
	for _, r := range records {
		switch r := r.(type) {
		case *history.Call:
			calls[r.ID] = r
		case *history.Answer:
			if r.Outcome == history.Succeeded {
				all = append(all, exchange{calls[r.Call], r})
			}
		}
	}
	return all
}

// staleRead has a read return what an earlier read of the key did, though a write
// had been acknowledged between them.
func staleRead(all []exchange) bool {
	earlier := map[string]history.Response{}
	for _, e := range all {
		if e.Purpose != history.PurposeLoad || e.Request.Range == nil || len(e.answer.Response.KVs) != 1 {
			continue
		}
		kv := e.answer.Response.KVs[0]
		if old, read := earlier[kv.Key]; read && old.KVs[0] != kv {
			e.answer.Response = old
			return true
		}
		earlier[kv.Key] = e.answer.Response
	}
	return false
}

// lostWrite has every member end with a key as it was before its last write.
func lostWrite(all []exchange) (planted bool) {
	lastRead := map[string]history.KeyValue{}
	victim := ""
	for _, e := range all {
		for i, kv := range e.answer.Response.KVs {
			old, read := lastRead[kv.Key]
			switch {
			case e.Purpose == history.PurposeLoad:
				lastRead[kv.Key] = kv
			case e.Purpose == history.PurposeClosing && read && old != kv && (victim == "" || victim == kv.Key):
				e.answer.Response.KVs[i], victim, planted = old, kv.Key, true
			}
		}
	}
	return planted
}

func TestOneFaultPlantedInARealHistoryIsRejected(t *testing.T) {
	result, dir := runToPass(t, scenarioFile(t, `
duration: 3s
workloads: [{type: pod-churn, pods: 20}, {type: lease-heartbeats, nodes: 20, interval: 1s}]
`))
	file, err := os.ReadFile(filepath.Join(dir, history.FileName))
	testutil.Must(t, err)
	for property, plant := range map[checker.Property]func([]exchange) bool{
		checker.Linearizability: staleRead,
		checker.Durability:      lostWrite,
	} {
		records, err := history.ReadAll(bytes.NewReader(file))
		testutil.Must(t, err)
		if !plant(exchanges(records)) {
			t.Fatalf("the history has no place for a fault of %s", property)
		}
		report, err := checker.Check(t.Context(), history.Of(records))
		testutil.Must(t, err)
		if report.Verdict != checker.Violated || verdictOn(report, property) != checker.Violated {
			t.Errorf("a fault of %s gives %+v", property, report)
		}
		calls := len(slices.DeleteFunc(records, func(r history.Record) bool {
			_, isCall := r.(*history.Call)
			return !isCall
		}))
		if result.Consistency.Operations != calls {
			t.Errorf("%d of %d calls were checked", result.Consistency.Operations, calls)
		}
	}
}
