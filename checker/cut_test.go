package checker

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

// tightLimits force a cut every few records, and remember next to nothing.
func tightLimits(r *rand.Rand) limits {
	pick := func(of ...int) int { return of[r.IntN(len(of))] }
	return limits{
		batch: pick(5, 20, 50, 200), lag: time.Duration(pick(1, 1, 5, 50)) * time.Millisecond,
		patience: time.Duration(pick(5, 50, 300)) * time.Millisecond, patientCalls: pick(4, 50, 1000),
		past: pick(0, 5, 100), linger: time.Duration(pick(0, 2)) * time.Second, dormant: pick(0, 2, 50),
	}
}

// judgeWith also counts the passes, reading ahead included.
func judgeWith(t testing.TB, limits limits, records history.Records) (report Report, passes int) {
	t.Helper()
	counted := func(yield func(history.Record, error) bool) {
		passes++
		records(yield)
	}
	report, err := reading{limits: limits, search: askPorcupine}.check(t.Context(), counted)
	if err != nil {
		t.Fatal(err)
	}
	return report, passes
}

func verdicts(r Report) string {
	text := string(r.Verdict)
	for _, p := range r.Properties {
		text += fmt.Sprintf(" %s:%s", p.Property, p.Verdict)
	}
	if r.Verdict == OK {
		text += fmt.Sprintf(" %+v", r.Restores)
	}
	return text
}

// mutated draws a troubled run, and mostly spoils it: by a lie, a bug in the store or a random edit.
func mutated(t testing.TB, config simulation.Config) (records []history.Record, how string) {
	seed := config.Seed
	r := rand.New(rand.NewPCG(seed, 5))
	config.Calls = 300
	lies := append(answerLies(), messageLies()...)
	slices.SortFunc(lies, func(a, b lie) int { return strings.Compare(a.name, b.name) })
	kind := r.IntN(10)
	if kind < 2 {
		config.Bug = simulation.Bug(1 + r.IntN(int(simulation.SkipRevision)))
	}
	records, err := history.ReadAll(bytes.NewReader(encode(t, func(emit func(history.Record)) { simulation.Run(config, emit) })))
	if err != nil {
		t.Fatal(err)
	}
	for try := 0; try < 20 && how == "" && kind >= 3; try++ {
		if l := lies[r.IntN(len(lies))]; kind < 7 && l.tell(records, seed) {
			how = l.name
		} else if kind >= 7 {
			how = edit(r, records)
		}
	}
	return records, fmt.Sprintf("%s in %+v", how, config)
}

// edit changes the answer to one call in a way that may or may not be legal.
func edit(r *rand.Rand, records []history.Record) string {
	calls := map[uint64]*history.Call{}
	var answers []*history.Answer
	for _, record := range records {
		switch record := record.(type) {
		case *history.Call:
			calls[record.ID] = record
		case *history.Answer:
			answers = append(answers, record)
		}
	}
	at := r.IntN(len(answers))
	a := answers[at]
	switch kind := r.IntN(5); {
	case kind == 0 && a.Outcome != history.Failed:
		a.Outcome, a.Response = history.Failed, history.Response{}
		return "refused"
	case a.Outcome != history.Succeeded:
	case kind == 1:
		a.Outcome, a.Response = history.Unknown, history.Response{}
		return "unknown"
	case kind == 2 && calls[a.Call].Request.Range != nil:
		for _, earlier := range answers[r.IntN(at+1):at] {
			if read := calls[earlier.Call].Request.Range; read != nil && *read == *calls[a.Call].Request.Range && earlier.Outcome == history.Succeeded {
				a.Response = earlier.Response
				return "earlier answer"
			}
		}
	case kind >= 3 && a.Response.Revision > 0:
		by := int64(r.IntN(60) - 40)
		a.Response.Revision += by
		for i := range a.Response.Responses {
			a.Response.Responses[i].Revision += by
		}
		return fmt.Sprintf("revision %+d", by)
	}
	return ""
}

func TestCutsChangeNoVerdict(t *testing.T) {
	t.Parallel()
	for seed := range runs(150) {
		config := troubled(seed)
		if seed%3 == 0 {
			config = withRestores(seed / 3)
		}
		records, how := mutated(t, config)
		limits := tightLimits(rand.New(rand.NewPCG(seed, 6)))
		whole := judge(t, records)
		if cut, _ := judgeWith(t, limits, history.Of(records)); verdicts(cut) != verdicts(whole) {
			t.Fatalf("%s\nwith %+v\nwhole: %s\ncut: %s", how, limits, render(whole), render(cut))
		}
	}
}

func TestCutsChangeNoVerdictOfAScript(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.txtar")
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, script := range archive.Files {
			records := parse(string(script.Data))
			whole := judge(t, records)
			for batch := 1; batch <= 3; batch++ {
				tight := limits{batch: batch, lag: 1, patience: time.Duration(batch-1) * time.Second, patientCalls: 100}
				if file == filepath.Join("testdata", "epochs.txtar") {
					tight.aftermath, tight.past = 2, batch-1
				}
				cut, _ := judgeWith(t, tight, history.Of(records))
				if verdicts(cut) != verdicts(whole) {
					t.Errorf("%s: %s, cut every %d\nwhole: %s\ncut: %s", file, script.Name, batch, render(whole), render(cut))
					break
				}
			}
		}
	}
}

// small is what the usual limits are to a run of hours, for one of seconds.
var small = limits{
	batch: 2000, lag: 50 * time.Millisecond, patience: time.Second, patientCalls: 1000,
	past: 1000, linger: time.Second, dormant: 20,
}

// mostHeld is the most calls, versions and keys that a check has had in memory at a cut.
func mostHeld(t *testing.T, config simulation.Config) (most, passes int) {
	t.Helper()
	records := func(yield func(history.Record, error) bool) {
		passes++
		going := true
		simulation.Run(config, func(r history.Record) { going = going && yield(r, nil) })
	}
	report, err := reading{limits: small, search: func(ctx context.Context, c *checker) error {
		most = max(most, len(c.ledger.ops.items)+len(c.ledger.ops.kept)+len(c.ledger.messages.items)+len(c.ledger.messages.kept)+len(c.ledger.items.items)+
			int(c.ledger.versions.last)+int(c.timeline.changes.last)+int(c.ledger.keys.last)+len(c.answered.marks)+len(c.timeline.blind)+len(c.ledger.leases))
		return askPorcupine(ctx, c)
	}}.check(t.Context(), records)
	if err != nil || report.Verdict != OK {
		t.Fatal(render(report), err)
	}
	return most, passes
}

func TestMemoryDoesNotFollowTheLength(t *testing.T) {
	for name, config := range map[string]simulation.Config{
		"compactions":   {Compactions: true, Leases: true},
		"no compaction": {},
		"unknown":       {Unknown: 0.1, Leases: true},
		"shared":        {Unknown: 0.02, Shared: true},
		"restores":      {Unknown: 0.02, Restores: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config.Calls, config.Keys, config.Clients, config.Watchers = 6000, 200, 16, 1
			if testing.Short() {
				t.Skip("takes a second")
			}
			short, _ := mostHeld(t, config)
			config.Calls *= 10
			if long, passes := mostHeld(t, config); float64(long) > 1.25*float64(short) || passes > 1+config.Restores {
				t.Errorf("held %d things, and %d for ten times the calls, in %d passes", short, long, passes)
			}
		})
	}
}

var between = flag.Int64("between", 20_000, "the writes between the halves of TestHalvesFarApart")

// apart puts a long run of other writes between two scripts. The second has {revision} for the
// revision after them, and its times count from their end.
func apart(first, second string) history.Records {
	revision := int64(strings.Count(first, "-> @") + 1)
	return func(yield func(history.Record, error) bool) {
		var last time.Duration
		for _, r := range parse(first) {
			if last = max(last, r.When()); !yield(r, nil) {
				return
			}
		}
		id := uint64(1000)
		for i := range *between {
			at := last + time.Duration(i+1)*(20*time.Second/time.Duration(*between))
			put := history.Request{Put: &history.Put{Key: "other", Value: history.Value{Size: 1, Hash: uint64(i)}}}
			id++
			if !yield(&history.Call{Time: at, ID: id, Request: put}, nil) ||
				!yield(&history.Answer{Time: at + 1, Call: id, Outcome: history.Succeeded, Response: history.Response{Revision: revision + i + 1}}, nil) {
				return
			}
		}
		for _, r := range parse(strings.ReplaceAll(second, "{revision}", strconv.FormatInt(revision+*between+1, 10))) {
			switch r := r.(type) {
			case *history.Call:
				r.ID += id
			case *history.Answer:
				r.Call += id
			default:
				continue
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

func TestHalvesFarApart(t *testing.T) {
	const twoWrites = "1-2 put a=x -> @2\n3-4 put a=y -> @3\n"
	for name, test := range map[string]struct {
		first, second string
		want          Rule
		evidence      string
	}{
		"a stale read":             {twoWrites, "90-91 get a -> a=x/2/2/1 @2", RuleStaleRead, "call 1:"},
		"an old value":             {twoWrites, "88-89 put b=x -> @{revision}\n90-91 get a -> a=x/2/2/1 @{revision}", RuleStaleRead, "call 2:"},
		"a wrong read of the past": {twoWrites, "88-89 put b=x -> @{revision}\n90-91 get a at:2 -> a=y/3/2/2 @{revision}", RuleWrongRead, "call 1:"},
		"a right one":              {twoWrites, "88-89 put b=x -> @{revision}\n90-91 get a at:2 -> a=x/2/2/1 @{revision}", "", ""},
		"an open write lands":      {"1-2 put a=x -> unknown\n", "90-91 get a -> a=x/{revision}/{revision}/1 @{revision}", "", ""},
		"a refused write lands":    {"1-2 put a=x -> refused compacted\n", "90-91 get a -> a=x/{revision}/{revision}/1 @{revision}", RuleRefusedWriteStored, "call 1:"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forgetful := small
			if *between >= 1e6 {
				forgetful = usualLimits
			}
			forgetful.dormant = 0
			report, passes := judgeWith(t, forgetful, apart(test.first, test.second))
			var got Rule
			if len(report.Violations) > 0 {
				got = report.Violations[0].Rule
			}
			if got != test.want || test.want == "" && report.Verdict != OK || !strings.Contains(render(report), test.evidence) || passes == 1 {
				t.Errorf("after %d passes, want %q, got %s", passes, test.want, render(report))
			}
		})
	}
}

func TestFollowTellsOfAViolationBeforeTheEnd(t *testing.T) {
	t.Parallel()
	config := simulation.Config{Calls: 20_000, Keys: 50, Clients: 4, Unknown: 0.02, Watchers: 1, Leases: true}
	for _, config.Bug = range []simulation.Bug{simulation.NoBug, simulation.LoseWrite, simulation.InventWrite} {
		records := simulation.History(config)
		told, last := never, records[len(records)-1].When()
		report, err := Follow(t.Context(), history.Of(records), func(p Progress) bool {
			if p.Violated {
				told = min(told, p.Time)
			}
			return true
		})
		// The bug strikes halfway.
		want := config.Bug != simulation.NoBug
		if err != nil || (report.Verdict == Violated) != want || (told < last/2+20*time.Second) != want || told < last/3 {
			t.Errorf("bug %d: told at %v of %v; %v, %s", config.Bug, told, last, err, render(report))
		}
	}
}
