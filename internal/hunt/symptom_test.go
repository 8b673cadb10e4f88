package hunt

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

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
		Crashes: []results.Crash{{Member: "m0", CrashLog: history.CrashLog{Line: line, Log: "m0.log"}}},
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
		signature := normalize(group[0])
		for _, text := range group[1:] {
			if normalize(text) != signature {
				t.Errorf("%q is not %q", normalize(text), signature)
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
