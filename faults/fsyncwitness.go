package faults

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// witnessPoll keeps the witness's scrapes few, since each costs the member time.
const witnessPoll = 500 * time.Millisecond

// An fsyncWitness checks held WAL syncs against etcd's own histogram. It has
// nothing to say of a member that does not answer, or of a very short round.
type fsyncWitness struct {
	mu   sync.Mutex
	seen string
	err  error
}

// watch returns once it has compared the two, or ctx has ended.
func (w *fsyncWitness) watch(ctx context.Context, source control.Metrics, member string, rule Impairment) {
	var (
		first     *history.Metrics
		heldFirst time.Duration
	)
	for live := true; live; live = sleep.For(ctx, witnessPoll) {
		tally := rule.Tally()
		now, err := source.Metrics(ctx, member)
		if err != nil || now.WALFsync == nil || now.ProcessStart == nil {
			continue
		}
		if first == nil || *first.ProcessStart != *now.ProcessStart || now.WALFsync.Count < first.WALFsync.Count {
			first, heldFirst = now, rule.Tally().WALHeld
			continue
		}
		// etcd may not have timed the last of the held syncs yet.
		if held := tally.WALHeld - heldFirst - tally.Longest; held > 0 {
			w.compare(held, first.WALFsync, now.WALFsync)
			return
		}
	}
}

func (w *fsyncWitness) compare(held time.Duration, before, after *history.Histogram) {
	w.mu.Lock()
	defer w.mu.Unlock()
	timed := time.Duration((after.Sum - before.Sum) * float64(time.Second))
	if after.Count == before.Count || timed < held {
		w.err = fmt.Errorf("had its WAL syncs held for %s or more, but its own histogram shows only %s", held, timed)
		return
	}
	mean := timed / time.Duration(after.Count-before.Count)
	w.seen = fmt.Sprintf(", and etcd timed a sample of its WAL syncs at %s each", mean.Round(100*time.Microsecond))
}

// testimony gives the end of a sentence of evidence, which may be empty.
func (w *fsyncWitness) testimony() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen, w.err
}
