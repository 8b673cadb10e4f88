package explore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/hunt/explore/draw"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

func passed() *results.Result {
	return &results.Result{Outcome: results.Pass, Consistency: checker.Report{
		Operations: 10, Properties: []checker.PropertyReport{{Property: checker.Watch, Verdict: checker.OK, Cases: 2}, {Property: checker.Lease, Verdict: checker.Skipped, Cases: 1}},
	}}
}

func violated(violations ...checker.Violation) *results.Result {
	return &results.Result{Outcome: results.Violation, Consistency: checker.Report{Violations: violations}}
}

func skipped(n int) checker.Violation {
	return checker.Violation{Property: checker.Watch, Rule: checker.RuleEventLost,
		Summary: fmt.Sprintf(`The watch of "/k%d" on member m%d skipped revision %[1]d.`, n, n%3)}
}

func crashed(line string) *results.Result {
	return &results.Result{
		Outcome: results.Fail, Cluster: &results.Cluster{}, ReasonDetails: []results.Reason{{Code: results.ReasonCrash,
			Subject: "m0"}},
		Crashes: []results.Crash{{Member: "m0", LastWords: history.LastWords{Line: line, Log: "m0.log"}}},
	}
}

func doubted(reason string) *results.Result {
	return &results.Result{Outcome: results.Inconclusive,
		ReasonDetails: []results.Reason{{Code: results.ReasonFault, Subject: "kill", Summary: reason}}}
}

// explored runs trials of a second each, whose results follow from their numbers. Those
// with even numbers have the ingredients a and b, and the others c.
func explored(t *testing.T, plan Plan, interruptAfter time.Duration, outcome func(number int) *results.Result) (summary *Summary, folders []string) {
	t.Helper()
	plan.Dir, plan.Say, plan.Ingredients = t.TempDir(), func(string) {}, []string{"a", "b", "c", "d"}
	plan.Parallel, plan.Shard.Count = max(plan.Parallel, 1), max(plan.Shard.Count, 1)
	plan.Draw = func(_ uint64, number int, _ string) draw.Plan {
		return draw.Plan{Source: []byte(strconv.Itoa(number)), Ingredients: [][]string{{"a", "b"}, {"c"}}[number%2]}
	}
	plan.Run = func(ctx context.Context, source []byte, dir string) (*results.Result, error) {
		number, err := strconv.Atoi(string(source))
		if err = errors.Join(err, os.Mkdir(dir, 0o777)); !sleep.For(ctx, time.Second) {
			if result := outcome(number); result != nil && result.Outcome == results.Fail {
				return result, err
			}
			return doubted("interrupted"), err
		}
		if result := outcome(number); result != nil {
			return result, err
		}
		return nil, errors.New("panic: out of range")
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), max(interruptAfter, 0))
		defer cancel()
		var err error
		summary, err = Run(ctx, plan)
		testutil.Must(t, err)
	})
	var saved Summary
	text, err := os.ReadFile(filepath.Join(plan.Dir, FileName))
	testutil.Must(t, errors.Join(err, json.Unmarshal(text, &saved)))
	if saved.Trials != summary.Trials || saved.Ended != summary.Ended {
		t.Errorf("the saved summary is not the last:\n%s", text)
	}
	folders, err = filepath.Glob(filepath.Join(plan.Dir, "trial-*"))
	testutil.Must(t, err)
	for i := range folders {
		folders[i] = strings.TrimPrefix(filepath.Base(folders[i]), "trial-")
	}
	return summary, folders
}

func TestEndings(t *testing.T) {
	third := func(then *results.Result) func(int) *results.Result {
		return func(number int) *results.Result {
			if number == 2 {
				return then
			}
			return passed()
		}
	}
	for name, c := range map[string]struct {
		plan      Plan
		interrupt time.Duration
		outcome   func(int) *results.Result
		want      string
	}{
		"all pass":           {Plan{Trials: 5, Parallel: 2}, time.Hour, third(passed()), "pass trials 5 []"},
		"a violation":        {Plan{}, time.Hour, third(violated(skipped(1))), "violation finding 3 [2]"},
		"keep going":         {Plan{Trials: 5, KeepGoing: true}, time.Hour, third(violated(skipped(1))), "violation trials 5 [2]"},
		"a crash":            {Plan{}, time.Hour, third(crashed("panic: oh")), "fail finding 3 [2]"},
		"a refused flag":     {Plan{Trials: 3}, time.Hour, third(crashed("flag provided but not defined: -x")), "pass trials 3 [2]"},
		"the harness errs":   {Plan{Trials: 4}, time.Hour, third(nil), "pass trials 4 [2]"},
		"time is up":         {Plan{For: 2500 * time.Millisecond, Parallel: 2}, time.Hour, third(passed()), "pass time 4 []"},
		"interrupted":        {Plan{}, 1500 * time.Millisecond, third(passed()), "pass interrupt 1 []"},
		"a crash at the end": {Plan{For: 2500 * time.Millisecond}, time.Hour, third(crashed("panic: oh")), "fail time 3 [2]"},
		"a full disk":        {Plan{Trials: 3}, time.Hour, third(crashed("panic: write wal: no space left on device")), "pass trials 3 [2]"},
		"nothing finished":   {Plan{For: time.Millisecond}, time.Hour, third(passed()), "inconclusive time 0 []"},
		"it gives up":        {Plan{}, time.Hour, func(number int) *results.Result { return []*results.Result{passed(), nil}[min(number, 1)] }, "inconclusive inconclusive 21 [1 2 3]"},
		"nothing conclusive": {Plan{}, time.Hour, func(int) *results.Result { return doubted("no") }, "inconclusive inconclusive 20 [0 1 2]"},
	} {
		s, folders := explored(t, c.plan, c.interrupt, c.outcome)
		if got := fmt.Sprint(s.Outcome, " ", s.Ended, " ", s.Trials, " ", folders); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestShardsShareTheTrials(t *testing.T) {
	var mu sync.Mutex
	var numbers []int
	for index := range 3 {
		explored(t, Plan{Trials: 3, Parallel: 2, Shard: history.Shard{Index: index, Count: 3}}, time.Hour, func(number int) *results.Result {
			mu.Lock()
			defer mu.Unlock()
			numbers = append(numbers, number)
			return passed()
		})
	}
	if slices.Sort(numbers); !slices.Equal(numbers, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}) {
		t.Errorf("the shards ran %v", numbers)
	}
}

func TestRepeatsAreGroupedAndEveryFailureIsKept(t *testing.T) {
	plan := Plan{Trials: 20, KeepGoing: true, Seed: 7, Etcd: Etcd{"3.5.2", "/bin/etcd"}}
	s, folders := explored(t, plan, time.Hour, func(number int) *results.Result {
		switch {
		case number%2 == 1:
			return doubted(fmt.Sprintf(`the fault "kill" failed: m%d did not start in %ds`, number%3, number))
		case number == 0:
			return passed()
		case number == 18:
			return violated(skipped(number), checker.Violation{Property: checker.Lease, Rule: checker.RuleLeaseNotFound,
				Summary: "Lease 7f was lost.", Also: []checker.Property{checker.Durability}})
		}
		return violated(skipped(number))
	})
	if want := []string{"1", "10", "12", "14", "16", "18", "2", "3", "4", "5", "6", "8"}; !slices.Equal(folders, want) {
		t.Errorf("it kept %v, want %v", folders, want)
	}
	var text strings.Builder
	testutil.Must(t, s.WriteText(&text, "out", func(word string) string { return "<" + word + ">" }))
	const want = `Conclusive trials with each ingredient: a 10, b 10
Drawn, but never judged: c
Never drawn: d
Pairs of ingredients: 1 of 6, some of which exclude each other
Calls checked: 10
Cases of each property: lease 0, watch 2
Inconclusive: 10 of 20 trials (50.0%)
  10 for fault: kill (trial-1, trial-3, trial-5), such as: the fault "kill" failed: m1 did not start in 1s

Finding 1, watch: in 9 trials, first in trial 2 after 3s
  The watch of "/k2" on member m2 skipped revision 2.
  All of them had: a, b
  Saved in trial-2, trial-4, trial-6, trial-8, trial-10 and 4 more
  etcdbench run <out/trial-2/scenario.yaml> --etcd </bin/etcd>
  etcdbench shrink <out/trial-2>

Finding 2, lease, durability: in 1 trial, first in trial 18 after 19s
  Lease 7f was lost.
  Saved in trial-18
  etcdbench run <out/trial-18/scenario.yaml> --etcd </bin/etcd>
  etcdbench shrink <out/trial-18> --match <lease: lease-not-found>

VIOLATION: 2 findings on etcd 3.5.2, with seed 7, in 20s.
Of 20 trials, 1 passed, 9 failed and 10 were inconclusive. It ran all its trials.
Saved in out
`
	if text.String() != want {
		t.Errorf("got:\n%s", &text)
	}
}

func TestAStoreThatWentWrongIsOneSymptom(t *testing.T) {
	stale := checker.Violation{Property: checker.Linearizability, Rule: checker.RuleStaleRead,
		Also: []checker.Property{checker.SnapshotRead}}
	hashes := checker.Violation{Property: checker.Convergence, Summary: "The hashes differ."}
	for want, result := range map[string]*results.Result{
		"linearizability, snapshot-read, watch | linearizability: stale-read":                               violated(stale, skipped(1)),
		"linearizability, convergence, snapshot-read, watch | convergence: the members hold different data": violated(stale, skipped(1), hashes),
		"convergence | convergence: the members hold different data":                                        violated(hashes),
	} {
		if got := Symptoms(result, ""); len(got) != 1 || got[0].Label()+" | "+got[0].Signature != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestOnlyAWrongStoreRepeatsUnderAnotherRule(t *testing.T) {
	of := func(property checker.Property, rule checker.Rule, also ...checker.Property) Symptom {
		return Symptoms(violated(checker.Violation{Property: property, Rule: rule, Also: also}), "")[0]
	}
	lost, gap := of(checker.Durability, checker.RuleLostWrite), of(checker.Watch, checker.RuleEventLost)
	if !of(checker.Linearizability, checker.RuleStaleRead, checker.Durability).Repeats(lost) ||
		of(checker.Linearizability, checker.RuleStaleRead).Repeats(lost) {
		t.Error("a wrong store must repeat just if its property breaks")
	}
	if !gap.Repeats(gap) || of(checker.Watch, checker.RuleEventRepeated).Repeats(gap) {
		t.Error("a wrong watch must repeat just under the same rule")
	}
	if saved := of(checker.Watch, ""); !gap.Repeats(saved) || lost.Repeats(saved) {
		t.Error("a violation that was saved with no rule must repeat just if its property breaks")
	}
}

func TestAnEventThatNeverCameIsNotCovered(t *testing.T) {
	result := passed()
	result.Faults = []results.Fault{
		{Name: "kill", Rounds: []results.Round{{After: &results.Cause{}}}},
		{Name: "pause", Rounds: []results.Round{{After: &results.Cause{}}, {After: &results.Cause{Time: new(1.0)}}}},
	}
	got := trial{
		result: result, ingredients: []string{"kill", "after-ack", "after-snapshot"},
		cues: []draw.Cue{{Ingredient: "after-snapshot", Fault: "kill"}, {Ingredient: "after-ack", Fault: "pause"}},
	}.judged()
	if !slices.Equal(got, []string{"kill", "after-ack"}) {
		t.Errorf("it covered %v", got)
	}
}

func TestOnlyABrokenExpectationIsASymptom(t *testing.T) {
	result := &results.Result{Outcome: results.Fail}
	for metric, verdict := range map[string]results.Verdict{"a": results.NotJudged, "b": results.Skipped,
		"c": results.Broken} {
		e := results.Expectation{Verdict: verdict}
		e.Metric = metric
		result.Expectations = append(result.Expectations, e)
	}
	if got := Symptoms(result, ""); len(got) != 1 || got[0].Signature != "expectation: c" {
		t.Errorf("got %+v", got)
	}
}

func TestSignaturesOfCrashes(t *testing.T) {
	// The texts of a group are one symptom, and no two groups are.
	seen := map[string]bool{}
	for _, group := range [][]string{
		{`panic: key "/a\"1" of lease 694d7e is gone at -1`, `panic: key "/c" of lease 1234 is gone at 41`},
		{`failed to apply: "mvcc: compacted"`},
		{`failed to apply: "lease not found"`},
		{`open /tmp/x-m0-1/wal: tocommit(5) is out of range [lastIndex(0)] after 1m2.5s`, `open /data/y/wal: tocommit(77) is out of range [lastIndex(3)] after 20ms`},
	} {
		signature := blank(group[0])
		for _, text := range group[1:] {
			if blank(text) != signature {
				t.Errorf("%q is not %q", blank(text), signature)
			}
		}
		if seen[signature] {
			t.Errorf("two symptoms are both %q", signature)
		}
		seen[signature] = true
	}
}

func TestAPanicOfGosOwnIsKnownByItsPlace(t *testing.T) {
	const line = "panic: runtime error: invalid memory address or nil pointer dereference"
	dir := t.TempDir()
	log := strings.Repeat("{}\n", 100) + line + "\n\ngoroutine 1 [running]:\nsync.(*Mutex).Lock(...)\n" +
		"go.etcd.io/etcd/server/v3/mvcc.(*store).Put(0xc000, {0x1, 0x2})\n" + strings.Repeat("more\n", 100)
	testutil.Must(t, os.WriteFile(filepath.Join(dir, "m0.log"), []byte(log), 0o600))
	s := Symptoms(crashed(line), dir)[0]
	if s.Signature != "crash: "+line+" in mvcc.(*store).Put" || len(s.Log) > 50 || s.Log[8] != line {
		t.Errorf("the signature is %q, and the excerpt %q", s.Signature, s.Log)
	}
}
