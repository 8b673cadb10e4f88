package checker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

// mutatedAPI draws a run through API servers, and mostly edits it in a way that may or may not be legal.
func mutatedAPI(seed uint64) (records []history.Record, how string) {
	r := rand.New(rand.NewPCG(seed, 8))
	config := simulation.KubernetesConfig{
		Seed: seed, Calls: 300, Objects: []int{1, 3, 10}[r.IntN(3)], Clients: []int{1, 3, 8}[r.IntN(3)],
		Unknown: []float64{0, 0, 0.03, 0.2}[r.IntN(4)], Resent: []float64{0, 0, 0.1}[r.IntN(3)],
		Watched: r.IntN(5) > 0, Sweeps: r.IntN(4) == 0, Fresh: r.IntN(3) == 0, NoRelists: r.IntN(3) > 0,
	}
	records = simulation.Kubernetes(config)
	for edits := []int{0, 1, 1, 1, 1, 2}[r.IntN(6)]; edits > 0; {
		if what := editAPI(r, records); what != "" {
			how += what + ", "
			edits--
		}
	}
	return records, fmt.Sprintf("%sin %+v", how, config)
}

func editAPI(r *rand.Rand, records []history.Record) string {
	at := r.IntN(len(records))
	by := int64(r.IntN(12) - 8)
	switch record := records[at].(type) {
	case *history.WatchAnswer:
		if len(record.Events) == 0 {
			record.Revision += by
			return "bookmark"
		}
		e := &record.Events[0]
		switch r.IntN(5) {
		case 0:
			record.Events = nil
		case 1:
			e.KV.ModRevision += by
		case 2:
			e.KV.Version = 1 - e.KV.Version
		case 3:
			e.Delete, e.Prev = !e.Delete, nil
		default:
			records[at] = &history.Notice{Time: record.Time}
		}
		return "event"
	case *history.WatchCall:
		record.Create.Revision = max(1, record.Create.Revision+4*by)
		return "start of a watch"
	case *history.Answer:
		if r.IntN(10) == 0 {
			// It is recorded out of order, or was slow.
			to := min(at+r.IntN(200), len(records)-1)
			copy(records[at:], records[at+1:to+1])
			if records[to] = record; r.IntN(2) == 0 {
				record.Time = max(record.Time, records[to-1].When())
			}
			return "delay"
		}
		return editAPIAnswer(r, record, records[:at], by)
	}
	return ""
}

func editAPIAnswer(r *rand.Rand, a *history.Answer, before []history.Record, by int64) string {
	// older is a version that an earlier answer showed, of the object or the folder that was asked for.
	var request history.Request
	var older []history.KeyValue
	for _, record := range slices.Backward(before) {
		switch record := record.(type) {
		case *history.Call:
			if record.ID == a.Call {
				request = record.Request
			}
		case *history.Answer:
			for _, kv := range record.Response.KVs {
				if read := request.Range; read != nil && (kv.Key == read.Key || kv.Key > read.Key && kv.Key < read.End) {
					older = append(older, kv)
				}
			}
		}
	}
	response := &a.Response
	switch kind := r.IntN(8); {
	case kind == 0:
		a.Outcome, a.Response = history.Failed, history.Response{}
		return "refused"
	case a.Outcome != history.Succeeded:
	case kind == 1:
		a.Outcome, a.Response = history.Unknown, history.Response{}
		return "unknown"
	case kind == 2 && response.Revision > 0:
		response.Revision += by
		return "revision"
	case kind == 3 && len(response.KVs) > 0:
		response.KVs = response.KVs[1:]
		return "missing"
	case kind == 4 && len(response.KVs) > 0:
		response.KVs[0].ModRevision += by
		return "resourceVersion"
	case kind == 5 && request.Range == nil:
		*response = []history.Response{{Status: 404}, {Status: 409}, {Succeeded: true, Count: 1}}[r.IntN(3)]
		return "status"
	case kind >= 6 && len(older) > 0:
		kv := older[r.IntN(1+r.IntN(len(older)))]
		same := func(other history.KeyValue) bool { return other.Key == kv.Key }
		response.KVs = append(slices.DeleteFunc(response.KVs, same), kv)
		return "older version"
	}
	return ""
}

func tightAPILimits(seed uint64) limits {
	r := rand.New(rand.NewPCG(seed, 9))
	l := tightLimits(r)
	// Mostly they are wide enough for one pass, since another would forget less.
	if r.IntN(4) > 0 {
		l.linger, l.patience = time.Duration(50+r.IntN(300))*time.Millisecond, 300*time.Millisecond
	}
	return l
}

func TestCutsChangeNoVerdictThroughTheAPI(t *testing.T) {
	t.Parallel()
	for seed := range runs(40) {
		records, how := mutatedAPI(seed)
		whole, limits := judge(t, records), tightAPILimits(seed)
		if cut, _ := judgeWith(t, limits, history.Of(records)); verdicts(cut) != verdicts(whole) {
			t.Fatalf("%s\nwith %+v\nwhole: %s\ncut: %s", how, limits, render(whole), render(cut))
		}
	}
}

// mostHeldOfAPI is the most calls, messages, versions and keys that one pass has had in memory.
func mostHeldOfAPI(t *testing.T, config simulation.KubernetesConfig) (most int) {
	t.Helper()
	records, h := simulation.Kubernetes(config), newHints()
	ld := newLoader(h, small)
	r := reading{limits: small, search: askPorcupine, progress: func(Progress) bool {
		l := ld.api
		most = max(most, len(l.calls.items)+len(l.messages.items)+len(l.shown)+len(l.watches)+int(l.keys.last))
		return false
	}}
	if _, err := r.pass(t.Context(), ld, history.Of(records)); err != nil {
		t.Fatal(err)
	}
	report, err := ld.judge(t.Context(), askPorcupine)
	if err != nil || render(report) != render(judge(t, records)) || report.Verdict != OK || h.late+h.lacking > 0 {
		t.Fatalf("%v, hints %+v: %s", err, h, render(report))
	}
	return most
}

func TestMemoryDoesNotFollowTheLengthThroughTheAPI(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("takes a second")
	}
	config := simulation.KubernetesConfig{
		Calls: 2000, Objects: 20, Clients: 4, Resent: 0.02, Watched: true, NoRelists: true,
	}
	for _, config.Fresh = range []bool{false, true} {
		// With fresh names, each open call keeps an object of its own.
		if config.Unknown = 0.005; config.Fresh {
			config.Unknown = 0
		}
		long := config
		long.Calls *= 10
		few, many := mostHeldOfAPI(t, config), mostHeldOfAPI(t, long)
		if float64(many) > 1.25*float64(few) {
			t.Errorf("%+v: held %d things, and %d for ten times the calls", config, few, many)
		}
	}
}

func TestFollowTellsOfAViolationThroughTheAPI(t *testing.T) {
	t.Parallel()
	for _, lie := range []bool{false, true} {
		config := simulation.KubernetesConfig{Calls: 12_000, Objects: 20, Clients: 1, Watched: true}
		records := simulation.Kubernetes(config)
		var at, told time.Duration
		if lie {
			at = hideReport(records)
		}
		var now time.Duration
		report, err := Follow(t.Context(), func(yield func(history.Record, error) bool) {
			for _, r := range records {
				if now = r.When(); !yield(r, nil) {
					return
				}
			}
		}, func(p Progress) bool {
			if p.Violated && told == 0 {
				told = now
			}
			return true
		})
		if err != nil || (report.Verdict == Violated) != lie || (told > at) != lie || told > at+20*time.Second {
			t.Errorf("a lie at %v was told at %v: %v, %s", at, told, err, render(report))
		}
	}
}

func TestViolationThroughTheAPIDoesNotHoldTheRest(t *testing.T) {
	t.Parallel()
	records := simulation.Kubernetes(simulation.KubernetesConfig{Calls: 4000, Objects: 20, Clients: 1, Watched: true})
	hideReport(records)
	limits := small
	limits.patience, limits.aftermath = time.Millisecond, 100
	whole := judge(t, records)
	cut, _ := judgeWith(t, limits, history.Of(records))
	if cut.Verdict != Violated || cut.Violations[0].Summary != whole.Violations[0].Summary {
		t.Fatalf("whole: %s\ncut: %s", render(whole), render(cut))
	}
	for i, p := range cut.Properties {
		if p.Verdict == OK && p.Property != Convergence && (len(p.NotExamined) == 0 || p.Cases >= whole.Properties[i].Cases) {
			t.Errorf("got %+v, where the whole history gives %+v", p, whole.Properties[i])
		}
	}
}

// hideReport has one get miss its object, and says when.
func hideReport(records []history.Record) (at time.Duration) {
	answerLie(func(c *history.Call, r *history.Response, _ history.KeyValue) bool {
		read := c.Request.Range
		if read == nil || read.End != "" || len(r.KVs) == 0 || !strings.Contains(read.Key, "/reports/") {
			return false
		}
		at, r.KVs = c.Time, nil
		return true
	}).tell(records)
	return at
}
