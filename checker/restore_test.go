package checker

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

func withRestores(seed uint64) simulation.Config {
	config := troubled(seed)
	config.Shared, config.Restores = false, 1+int(seed%3)
	return config
}

func TestLegalRestoresAreOK(t *testing.T) {
	t.Parallel()
	lost, stale := 0, 0
	for seed := range runs(100) {
		config := withRestores(seed)
		report := judge(t, simulation.History(config))
		if report.Verdict != OK || len(report.Restores) != config.Restores {
			t.Fatalf("%+v\n%s", config, render(report))
		}
		for _, r := range report.Restores {
			lost, stale = lost+r.WritesLost, stale+r.StaleWatchers
			if r.StaleWatchers > config.Watchers {
				t.Fatalf("%+v\n%s", config, render(report))
			}
		}
	}
	if lost == 0 || stale == 0 {
		t.Errorf("the restores lost %d writes and left %d watchers stale", lost, stale)
	}
}

func TestRestoreThatLosesAKeyIsFound(t *testing.T) {
	t.Parallel()
	for seed := range runs(20) {
		config := watched(seed)
		config.Shared, config.Unknown, config.Restores, config.Bug = false, 0, 1, simulation.RestoreLosesKey
		if report := judge(t, simulation.History(config)); report.Verdict != Violated {
			t.Fatalf("%+v\n%s", config, render(report))
		}
		limits := tightLimits(rand.New(rand.NewPCG(seed, 6)))
		if report, _ := judgeWith(t, limits, history.Of(simulation.History(config))); report.Verdict != Violated {
			t.Fatalf("%+v\nwith %+v\n%s", config, limits, render(report))
		}
	}
}

func TestImpossibleRestoreIsAnError(t *testing.T) {
	for _, restore := range []string{"restore 0", "restore 2 epoch:1", "restore 2 bump:-1"} {
		if _, err := Check(t.Context(), history.Of(parse("1-2 put a=x -> @2\n3 "+restore))); err == nil {
			t.Errorf("%q is accepted", restore)
		}
	}
}

// Were the second reading taken for the history before the damage, it would excuse anything.
func TestDamagedHistoryThatCannotBeReadAgain(t *testing.T) {
	records := parse("1-2 put a=x -> @2\n3-4 get a -> @2\n5 m1 damage")
	once := func(yield func(history.Record, error) bool) {
		history.Of(records)(yield)
		records = nil
	}
	if report, err := Check(t.Context(), once); err == nil {
		t.Error("got", render(report))
	}
}

func TestFollowDoesNotStartAnewAtEveryCut(t *testing.T) {
	script := "1-2 put a=x -> @2\n3-6 get a -> @1\n4 restore 2 ended:3\n"
	for i := range 100 {
		script += fmt.Sprintf("%d-%d put c=v%d -> @%d\n", 10+4*i, 11+4*i, i, 3+i)
	}
	passes, told := 0, false
	report, err := Follow(t.Context(), func(yield func(history.Record, error) bool) {
		passes++
		history.Of(parse(script))(yield)
	}, func(p Progress) bool {
		told = told || p.Violated
		return true
	})
	if err != nil || report.Verdict != Violated || !told || passes > 8 {
		t.Errorf("%v; told: %v, after %d passes: %s", err, told, passes, render(report))
	}
}
