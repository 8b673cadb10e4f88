package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// play takes one round through its stages. The end of the load cuts short the
// wait between them, but never an action, which would leave a member in doubt.
func (r *runner) play(ctx context.Context, a *attempt, leader string) {
	began := r.record(a, history.Fault{Stage: history.FaultStarting, Leader: leader, After: a.cause})
	if start := trigger(a.spec.name()); start.ofFault() {
		r.cues.give(start, cue{began, a.members})
	}
	if _, is := a.spec.Settings.(openEnded); is {
		a.giveWay()
	}
	parent := context.WithoutCancel(ctx)
	if _, isPatient := a.spec.Settings.(patient); isPatient {
		// It could hold an interrupt up for long, and its undo has to cope with any state.
		parent = ctx
	}
	injecting, cancel := context.WithTimeout(parent, a.spec.limit())
	effect, err := a.spec.Settings.inject(injecting, r.target, site{
		spec: a.spec, members: a.members, leader: leader, env: r.plan.Env, random: a.random(r.plan.Seed + 1), load: ctx, disturbed: r.disturbed,
	})
	cancel()
	_, isTimed := a.spec.Settings.(timed)
	if err != nil && isTimed && ctx.Err() != nil && !errors.Is(err, errCutShort) {
		err = fmt.Errorf("the load ended first, so start it earlier or raise duration: %w", err)
	}
	if a.number > 0 && errors.Is(err, errCutShort) {
		r.noteFewerRounds(a)
		err = nil
	} else if err == nil {
		if isTimed && a.spec.instant() {
			effect.figures = append(effect.figures, history.Figure{Metric: "took", Value: (r.rec.Now() - began).Seconds()})
		}
		if effect.gradual {
			began = r.rec.Now()
		}
		err = r.sustain(ctx, a, effect, began)
		if err != nil && a.number > 0 && max(began+a.spec.For, r.rec.Now()) > r.plan.Start+r.plan.Duration {
			r.noteFewerRounds(a)
			err, effect.totals = nil, nil
		}
	}
	if err != nil {
		failure := "took no effect: "
		if isTimed {
			// An operation may have been done in part.
			failure = "was not completed: "
		}
		r.record(a, history.Fault{Stage: history.FaultFailed, Detail: failure + err.Error()})
		if effect.totals = nil; effect.undo == nil {
			return
		}
	}
	r.end(ctx, a, effect)
}

// sustain confirms a round, and returns when it is time to undo it.
func (r *runner) sustain(load context.Context, a *attempt, effect effect, began time.Duration) (err error) {
	ctx := load
	if a.spec.For > 0 || a.spec.instant() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, began+a.spec.For-r.rec.Now())
		defer cancel()
	}
	if effect.bite != nil {
		effect.evidence, err = effect.bite(ctx)
		if err != nil && effect.lingers && ctx.Err() != nil {
			lingering, cancel := context.WithTimeout(load, lingerLimit)
			defer cancel()
			effect.evidence, err = effect.bite(lingering)
		}
		if err != nil {
			return err
		}
	}
	r.record(a, history.Fault{Stage: history.FaultConfirmed, Detail: effect.evidence, Silenced: effect.silenced, Cuts: effect.cuts, Figures: effect.figures})
	<-ctx.Done()
	return nil
}

func (r *runner) end(ctx context.Context, a *attempt, effect effect) {
	r.record(a, history.Fault{Stage: history.FaultUndoing})
	if effect.taper != nil {
		a.giveWay()
		effect.taper(ctx)
	}
	if effect.undo != nil {
		undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.spec.limit())
		defer cancel()
		if err := effect.undo(undoing); err != nil {
			r.record(a, history.Fault{Stage: history.FaultFailed, Detail: "could not be undone: " + err.Error()})
			r.mu.Lock()
			defer r.mu.Unlock()
			r.stuck = append(r.stuck, fmt.Errorf("fault %q could not be undone: %w", a.spec.name(), err))
			return
		}
	}
	ended := history.Fault{Stage: history.FaultEnded}
	if effect.lateFigures != nil {
		ended.Figures = effect.lateFigures()
	}
	if effect.totals != nil {
		var err error
		if ended.Detail, err = effect.totals(); err != nil {
			r.record(a, history.Fault{Stage: history.FaultFailed, Detail: "did not hold: " + err.Error()})
		}
	}
	r.cues.give(trigger(a.spec.name()+endSuffix), cue{r.record(a, ended), a.members})
}

// record fills in what all stages of a round share, and returns the time.
func (r *runner) record(a *attempt, stage history.Fault) time.Duration {
	now := r.rec.Now()
	stage.Time, stage.Name, stage.Type = now, a.spec.name(), a.spec.Type
	stage.Round, stage.Members = a.number, a.members
	r.rec.Append(&stage)
	return now
}

// sleepUntil waits for a reading of the history's clock, and reports whether ctx
// is still live.
func (r *runner) sleepUntil(ctx context.Context, t time.Duration) bool {
	return sleep.For(ctx, t-r.rec.Now())
}
