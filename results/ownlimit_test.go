package results_test

import (
	"testing"

	"github.com/etcdbench/etcdbench/results"
)

func TestOwnLimitTakesInBothClusters(t *testing.T) {
	main := &results.Result{Findings: []results.Finding{{ID: "slow-disk"}}}
	if f := main.OwnLimit(); f != nil {
		t.Errorf("a slow disk is no limit of ours: %+v", f)
	}
	main.AddEvents(&results.Result{Findings: []results.Finding{{ID: results.FindingSelfQueued}}})
	if f := main.OwnLimit(); f == nil || f.ID != results.FindingSelfQueued {
		t.Errorf("got %+v", f)
	}
}
