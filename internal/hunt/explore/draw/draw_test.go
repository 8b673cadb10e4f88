package draw

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestEveryTrialIsAValidScenarioAndEveryIngredientIsDrawn(t *testing.T) {
	testutil.Exhaustive(t)
	file, drawn := filepath.Join(t.TempDir(), "trial.yaml"), map[string]int{}
	releases := []string{"3.4.23", "3.5.2", "3.6.0-rc.1", "3.7.4", "unknown"}
	const trials = 2000
	for number := range trials {
		plan := Trial(1, number, releases[number%len(releases)])
		if err := os.WriteFile(file, plan.Source, 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := scenarios.Load(file); err != nil {
			t.Fatalf("%v\n%s", err, plan.Source)
		}
		for _, name := range plan.Ingredients {
			drawn[name]++
		}
	}
	for _, name := range Ingredients() {
		if drawn[name] < trials/200 || drawn[name] > trials*3/4 {
			t.Errorf("%s is in %d of %d trials", name, drawn[name], trials)
		}
	}
}

func TestTheSeedAndTheNumberDecideATrial(t *testing.T) {
	first := Trial(1, 7, "3.7.4").Source
	if !bytes.Equal(first, Trial(1, 7, "3.7.4").Source) {
		t.Error("the same arguments gave two trials")
	}
	if bytes.Equal(first, Trial(2, 7, "3.7.4").Source) {
		t.Error("another seed gave the same trial")
	}
}

func TestFlagsSuitTheRelease(t *testing.T) {
	for release, want := range map[string]bool{"3.5.17": true, "3.6.0-rc.1": false, "3.7.4": false} {
		got := false
		for number := range 100 {
			got = got || bytes.Contains(Trial(1, number, release).Source, []byte("experimental-"))
		}
		if got != want {
			t.Errorf("experimental flags for %s: %t", release, got)
		}
	}
}
