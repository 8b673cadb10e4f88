package local

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestOnlyEmptyMembersWithAShortLogTakeAPopulation(t *testing.T) {
	old := filepath.Join(t.TempDir(), "etcd")
	testutil.Must(t, os.WriteFile(old, []byte("#!/bin/sh\necho 'etcd Version: 3.5.17'\n"), 0o700))
	with := func(flag string) Config {
		return Config{Settings: scenarios.Cluster{Flags: []scenarios.Flag{{Name: flag, Value: "100000"}}}}
	}
	if !TakesPopulation(with("snapshot-count")) {
		t.Error("the embedded etcd takes none")
	}
	for name, cfg := range map[string]Config{
		"etcd 3.5":       {Binary: old},
		"a long log":     with("experimental-snapshot-catchup-entries"),
		"a lower limit":  with("max-request-bytes"),
		"a steady state": {SteadyState: new(history.SteadyState)},
		"a preload":      {Settings: scenarios.Cluster{Preload: scenarios.Preload{Size: 1 << 20}}},
		"a snapshot":     {Settings: scenarios.Cluster{Preload: scenarios.Preload{Snapshot: "etcd.db"}}},
	} {
		if TakesPopulation(cfg) {
			t.Errorf("a cluster with %s takes one", name)
		}
	}
}
