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
	main.AddEvents(&results.Result{Findings: []results.Finding{{ID: "self-queued"}}})
	if f := main.OwnLimit(); f == nil || f.ID != "self-queued" {
		t.Errorf("got %+v", f)
	}
}
