package workload

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestSharesOfEveryTypeAddUp(t *testing.T) {
	for _, kind := range Types() {
		whole := Spec{Name: "w", Settings: kind.Defaults()}
		if election, is := whole.Settings.(*electionSettings); is {
			election.Locks = 4
		}
		want, got := whole.Volume(time.Hour, 0), Volume{}
		for index := range 3 {
			share, err := whole.Shard(history.Shard{Index: index, Count: 3})
			testutil.Must(t, err)
			got.Writes += share.Volume(time.Hour, 0).Writes
		}
		if math.Abs(got.Writes-want.Writes) > 3 || whole.Volume(time.Hour, 0) != want {
			t.Errorf("%s: the shares plan %v writes, and the whole %v", kind.Name, got.Writes, want.Writes)
		}
	}
}

func TestRareSizeIsInOneShard(t *testing.T) {
	whole := Spec{Name: "w", Settings: &objectsSettings{Objects: 1000, Sizes: []sizeClass{{Size: 200, Objects: 999}, {Size: 9000, Objects: 1}}}}
	large := 0
	for index := range 3 {
		share, err := whole.Shard(history.Shard{Index: index, Count: 3})
		testutil.Must(t, err)
		population, _ := planOf(share.Settings, 1, 0)
		large += len(slices.DeleteFunc(population, func(op plan.Operation) bool { return op.Size != 9000 }))
	}
	if large != 1 {
		t.Errorf("the shards have %d large objects", large)
	}
}

func TestOnlyListsAndWatchersAreRepeatedInEachShard(t *testing.T) {
	var repeated []string
	for _, kind := range Types() {
		if ShardsRepeatReads(Spec{Type: kind.Name, Settings: kind.Defaults()}.Describe(time.Minute)) {
			repeated = append(repeated, kind.Name)
		}
	}
	if !slices.Contains(repeated, "list-storm") || !slices.Contains(repeated, "watch-fanout") || slices.Contains(repeated, "pod-churn") {
		t.Errorf("the shards repeat the reads of %q", repeated)
	}
}
