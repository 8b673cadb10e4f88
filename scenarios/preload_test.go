package scenarios_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

func loadPreloadFrom(t *testing.T, dir, text string) (*scenarios.Scenario, error) {
	t.Helper()
	path := filepath.Join(dir, "s.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return scenarios.Load(path)
}

func withPreload(preload string) string {
	return "{duration: 1s, workloads: [{type: pod-churn}], cluster: {preload: " + preload + "}}"
}

func TestPreloadIsCompletedAndLoadsAgainElsewhere(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]scenarios.Preload{
		"{}":                                 {},
		"{size: 8MiB, fragmentation: 50%}":   {Size: 8 * units.MiB, Keys: 1024, Fragmentation: 0.5},
		"{keys: 1024, fragmentation: 50%}":   {Size: 8 * units.MiB, Keys: 1024, Fragmentation: 0.5},
		"{keys: 1}":                          {Size: units.MiB, Keys: 1},
		"{size: 1GiB, keys: 2000}":           {Size: units.GiB, Keys: 2000},
		"{snapshot: backups/../snapshot.db}": {Snapshot: filepath.Join(dir, "snapshot.db")},
	} {
		s, err := loadPreloadFrom(t, dir, withPreload(text))
		if err != nil || s.Cluster.Preload != want {
			t.Fatalf("%s: got %+v, %v, want %+v", text, s, err, want)
		}
		saved, err := s.Marshal()
		if err == nil {
			s, err = loadPreloadFrom(t, t.TempDir(), string(saved))
		}
		if err != nil || s.Cluster.Preload != want {
			t.Errorf("%s, once saved: got %+v, %v", text, s, err)
		}
	}
}

func TestImpossiblePreloads(t *testing.T) {
	for text, want := range map[string]string{
		"{fragmentation: 10%}":        "add size, keys or snapshot",
		"{snapshot: a, size: 1GiB}":   "brings its own size",
		"{size: 2GiB}":                "raise the quota",
		"{keys: 1000000}":             "raise the quota",
		"{size: 1MiB, keys: 100000}":  "at most 4096 keys",
		"{size: 1GiB, keys: 10}":      "at least 1024 keys",
		"{size: 1GiB, fragment: 10%}": "unknown field",
		"1GiB":                        "must be a mapping",
	} {
		if _, err := loadPreloadFrom(t, t.TempDir(), withPreload(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}
