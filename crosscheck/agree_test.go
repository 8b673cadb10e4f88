package crosscheck

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

var (
	histories = flag.Int("histories", 10_000, "how many mutated histories to compare")
	seed      = flag.Uint64("seed", 1, "the seed of the histories")
)

func TestVerdictsAgree(t *testing.T) {
	silenceValidator(t)
	counts := map[string]int{}
	smallest := map[string]*comparison{}
	for n := range *histories {
		c := compare(t, n)
		kind := classify(c)
		if kind == "" {
			kind = fmt.Sprintf("UNEXPLAINED %s: checker %s, validator %s", c.mutation, c.ours.verdict, c.theirs.verdict)
			if other := smallest[kind]; other == nil || len(c.records()) < len(other.records()) {
				smallest[kind] = c
			}
		}
		counts[kind]++
	}
	var table strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%6d  %s", counts[kind], kind)
		if c := smallest[kind]; c != nil {
			t.Errorf("%s\nchecker: %s\nvalidator: %s\n%s", kind, c.ours.reason, c.theirs.reason, c.mutant)
		}
	}
	t.Logf("%d histories, %d mutations:%s", *histories, len(mutations), &table)
}

// classify names the agreement or the kind of difference, or returns nothing.
func classify(c *comparison) string {
	switch {
	case c.ours.verdict == checker.OK && c.theirs.verdict == checker.OK:
		return "both accept"
	case c.ours.verdict == checker.Violated && c.theirs.panicked:
		return "both reject, the validator by a panic"
	case c.ours.verdict == checker.Violated && c.theirs.verdict == checker.Violated:
		return "both reject"
	}
	for _, d := range differences {
		if d.explains(c) {
			return "differ: " + d.name
		}
	}
	return ""
}

// compare judges the nth history before and after its mutation. The mutations take
// turns, and each draws histories until it really changes one.
func compare(t *testing.T, n int) *comparison {
	mutation := mutations[n%len(mutations)]
	for attempt := range uint64(10_000) {
		fresh := func() *mutant {
			r := rand.New(rand.NewPCG(*seed, uint64(n)<<16|attempt))
			return &mutant{trial: generate(r, smallShape(r)), rand: r}
		}
		m := fresh()
		if !mutation.apply(m) {
			continue
		}
		original := fresh()
		if reflect.DeepEqual(m.records(), original.records()) {
			continue
		}
		if ours, theirs := judge(t, original.trial); ours.verdict != checker.OK || theirs.verdict != checker.OK {
			t.Errorf("history %d is valid, but is not accepted\nchecker: %s %s\nvalidator: %s %s\n%s",
				n, ours.verdict, ours.reason, theirs.verdict, theirs.reason, original)
		}
		c := &comparison{mutant: m, mutation: mutation.name, original: original.trial}
		c.ours, c.theirs = judge(t, m.trial)
		return c
	}
	t.Fatalf("no history has a place for the mutation %s", mutation.name)
	return nil
}

func judge(t *testing.T, trial *trial) (ours, theirs judgement) {
	ours, err := check(t.Context(), history.Of(trial.records()))
	if err != nil {
		t.Fatalf("%v\n%s", err, &mutant{trial: trial})
	}
	return ours, trial.input().validate()
}

// silenceValidator discards the diffs that the validator prints past its logger.
func silenceValidator(t *testing.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = null
	t.Cleanup(func() {
		os.Stdout = stdout
		_ = null.Close()
	})
}
