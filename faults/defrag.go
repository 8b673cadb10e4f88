package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/units"
)

var defragType = Type{
	Name:     "defrag",
	Doc:      "Rewrites the database without its free pages, by default on all members. A member serves nothing meanwhile.",
	Traits:   Traits{RewritesDatabase: true},
	Defaults: func() Settings { return &defrag{Order: rollingDefrag} },
}

type defragOrder string

const rollingDefrag defragOrder = "rolling"

const (
	// worthReclaiming keeps a small database, which is always partly free, from being
	// defragmented over and over.
	worthReclaiming   = units.MiB
	fragmentationPoll = 250 * time.Millisecond
)

type defrag struct {
	operation
	Order defragOrder `yaml:"order" enum:"rolling,together" doc:"One member after another with the leader last, or all at once."`
	Above units.Ratio `yaml:"above" zero:"off" min:"1%" max:"99%" doc:"Keeps watch for as long as the fault lasts, and defragments a member whenever this share of its file, and at least 1MiB, is free."`
}

func (*defrag) needs() Need             { return NeedMaintenance }
func (*defrag) defaultMember() Selector { return Selector{"all"} }
func (d *defrag) instant() bool         { return d.Above == 0 }

func (d *defrag) inject(ctx context.Context, t *target, at site) (effect, error) {
	control, err := t.maintenance()
	if err != nil {
		return effect{}, err
	}
	work := &defragging{cluster: t.cluster, control: control, order: d.Order, try: func(_ context.Context, step func() error) error { return step() }}
	if d.Above > 0 {
		return work.whenever(ctx, at.members, d.Above), nil
	}
	work.try = at.insist
	if err := work.pass(ctx, at.members); err != nil {
		return effect{}, err
	}
	return effect{evidence: work.evidence(), figures: work.figures()}, nil
}

// defragging is the work of one round.
type defragging struct {
	cluster Cluster
	control Maintenance
	order   defragOrder
	// try makes each member's attempts.
	try func(ctx context.Context, step func() error) error

	mu   sync.Mutex
	done []defragmented
	// failure is the latest of a round that keeps watch.
	failure error
}

type defragmented struct {
	member        string
	before, after int64
	took          time.Duration
}

func (w *defragging) pass(ctx context.Context, members []string) error {
	if w.order != rollingDefrag {
		return together(members, func(_ int, member string) error { return w.one(ctx, member) })
	}
	for left := slices.Clone(members); len(left) > 0; {
		// The leader may change on the way. Without one, any order will do.
		lookup, cancel := context.WithTimeout(ctx, lookupLimit)
		leader, _ := w.cluster.Leader(lookup)
		cancel()
		next := max(slices.IndexFunc(left, func(member string) bool { return member != leader }), 0)
		if err := w.one(ctx, left[next]); err != nil {
			return fmt.Errorf("%s: %w", left[next], err)
		}
		left = slices.Delete(left, next, next+1)
	}
	return nil
}

func (w *defragging) one(ctx context.Context, member string) error {
	return w.try(ctx, func() error { return w.once(ctx, member) })
}

func (w *defragging) once(ctx context.Context, member string) error {
	before, err := w.control.Status(ctx, member)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := w.control.Defragment(ctx, member); err != nil {
		return err
	}
	took := time.Since(began)
	after, err := w.control.Status(ctx, member)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done = append(w.done, defragmented{member, before.DBSize, after.DBSize, took})
	return nil
}

// whenever keeps watch until the round is undone.
func (w *defragging) whenever(ctx context.Context, members []string, above units.Ratio) effect {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	watching.Go(func() {
		for ok := true; ok; ok = sleep.For(ctx, fragmentationPoll) {
			if err := w.pass(ctx, w.fragmented(ctx, members, above)); err != nil && ctx.Err() == nil {
				w.mu.Lock()
				w.failure = err
				w.mu.Unlock()
			}
		}
	})
	look := func() (string, error) {
		evidence := w.evidence()
		w.mu.Lock()
		defer w.mu.Unlock()
		switch {
		case evidence != "" && w.failure != nil:
			return fmt.Sprintf("%s; one failed: %v", evidence, w.failure), nil
		case evidence != "":
			return evidence, nil
		case w.failure != nil:
			return "", w.failure
		}
		return "", fmt.Errorf("no member was defragmented, for none had %s of its file free", above)
	}
	return effect{bite: awaiting(look), totals: look, lateFigures: w.figures, undo: func(context.Context) error {
		cancel()
		watching.Wait()
		return nil
	}}
}

func (w *defragging) fragmented(ctx context.Context, members []string, above units.Ratio) []string {
	return slices.DeleteFunc(slices.Clone(members), func(member string) bool {
		ctx, cancel := context.WithTimeout(ctx, lookupLimit)
		defer cancel()
		status, err := w.control.Status(ctx, member)
		return err != nil || status.DBSize-status.DBInUse < max(int64(worthReclaiming), int64(float64(above)*float64(status.DBSize)))
	})
}

func (w *defragging) evidence() string {
	const most = 7
	w.mu.Lock()
	defer w.mu.Unlock()
	var parts []string
	for _, d := range w.done[:min(len(w.done), most)] {
		parts = append(parts, fmt.Sprintf("%s from %.1fMiB to %.1fMiB in %s", d.member,
			float64(d.before)/float64(units.MiB), float64(d.after)/float64(units.MiB), d.took.Round(time.Millisecond)))
	}
	if len(w.done) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(w.done)-most))
	}
	return strings.Join(parts, "; ")
}

// figures gives the most that one defragmentation reclaimed, and then the longest that one took.
func (w *defragging) figures() []history.Figure {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.done) == 0 {
		return nil
	}
	reclaimed, took := history.Figure{Metric: "reclaimed"}, history.Figure{Metric: "took"}
	for _, d := range w.done {
		reclaimed.Value, took.Value = max(reclaimed.Value, float64(d.before-d.after)), max(took.Value, d.took.Seconds())
	}
	return []history.Figure{reclaimed, took}
}
