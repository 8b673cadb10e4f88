package compare

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/tests/v3/robustness/validate"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

// load returns a simulated history up to its closing phase, which the validator
// has no model of.
func load(config simulation.Config) []history.Record {
	records := simulation.History(config)
	return records[:slices.IndexFunc(records, func(r history.Record) bool {
		call, ok := r.(*history.Call)
		return ok && call.Purpose == history.PurposeClosing
	})]
}

// mutate changes one answer in a way that both checkers can see. The result may
// still be legal.
func mutate(records []history.Record, r *rand.Rand) {
	calls := map[uint64]*history.Call{}
	var answers []*history.Answer
	for _, record := range records {
		switch record := record.(type) {
		case *history.Call:
			calls[record.ID] = record
		case *history.Answer:
			if record.Outcome == history.Succeeded {
				answers = append(answers, record)
			}
		}
	}
	a := answers[r.IntN(len(answers))]
	call, read, by := calls[a.Call], &a.Response, int64(2*r.IntN(2)-1)
	if len(read.Responses) > 0 {
		read = &read.Responses[0]
	}
	switch pick := r.IntN(7); {
	case pick == 0:
		call.Time = a.Time - 1
	case pick == 1:
		a.Time = call.Time + 1
	case pick == 2 || len(read.KVs) == 0:
		a.Response.Revision += by
		read.Revision = a.Response.Revision
	case pick == 3:
		read.KVs[0].Value.Hash++
	case pick == 4:
		read.KVs[0].ModRevision += by
	case pick == 5:
		read.KVs[0].Version += by
	default:
		read.KVs, read.Count = read.KVs[1:], read.Count-1
	}
}

func TestVerdictsAgree(t *testing.T) {
	var rejected, lenient int
	const histories = 10_000
	for seed := range uint64(histories) {
		config := simulation.Config{Seed: seed, Calls: 40, Keys: 3, Clients: 3, Unknown: 0.1 * float64(seed%2)}
		records := load(config)
		mutate(records, rand.New(rand.NewPCG(seed, 0)))
		ours, err := checker.Check(t.Context(), history.Of(records))
		if err != nil {
			t.Fatal(err)
		}
		reports, _ := convert(records)
		theirs := validate.ValidateAndReturnVisualize(zap.NewNop(), validate.Config{}, reports, nil, time.Minute)
		switch {
		case theirs.Linearization.Status == validate.Success && ours.Verdict == checker.OK:
		case theirs.Linearization.Status == validate.Failure && ours.Verdict == checker.Violated:
			rejected++
		case theirs.Linearization.Status == validate.Failure && ours.Verdict == checker.OK && config.Unknown > 0:
			// With no watch, an open call may have made a revision that nobody saw. The
			// validator tries every way; the checker only asks for a possible cause.
			lenient++
		default:
			t.Errorf("seed %d: the checker says %s %v, and the validator %v", seed, ours.Verdict, ours.Violations, theirs.Error())
		}
	}
	if lenient > histories/200 {
		t.Errorf("the checker passes %d histories that the validator rejects", lenient)
	}
	t.Logf("of %d histories, both reject %d, and only the validator %d", histories, rejected, lenient)
}

// BenchmarkSameHistory gives both 10,000 calls from 8 clients, in memory. The
// validator is also told which writes were persisted.
func BenchmarkSameHistory(b *testing.B) {
	records := load(simulation.Config{Calls: 10_000, Keys: 10, Clients: 8})
	b.Run("checker", func(b *testing.B) {
		for b.Loop() {
			if report, err := checker.Check(b.Context(), history.Of(records)); err != nil || report.Verdict != checker.OK {
				b.Fatal(report, err)
			}
		}
	})
	b.Run("validator", func(b *testing.B) {
		reports, persisted := convert(records)
		for b.Loop() {
			if err := validate.ValidateAndReturnVisualize(zap.NewNop(), validate.Config{}, reports, persisted, time.Minute).Error(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
