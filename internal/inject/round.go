package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// retryTimeout is how long a step is tried again.
	retryTimeout = 10 * time.Second
	// lingerTimeout is how long a round that lingers may outlast its For.
	lingerTimeout = 5 * time.Second
)

// Round is one occurrence of a fault.
type Round struct {
	Fault *Fault
	Placement
	// Topology and Leader are as it found them. Leader is empty if none was known and the
	// round did not need one.
	Topology Topology
	Leader   string
	// Random decides what the fault's settings leave open.
	Random *rand.Rand

	number int
	// start is when it is due, counted from the start of the load.
	start time.Duration
	// cause is nil unless the fault follows an event.
	cause *history.Trigger
	// released is ended, by release, once the rounds that are planned to follow may start.
	released context.Context
	release  func()
	// load ends when the load is over, and disturbed is as in runner.
	load      context.Context
	disturbed func() bool
}

func newRound(fault *Fault, number int) *Round {
	round := &Round{Fault: fault, number: number, start: fault.At + time.Duration(number)*fault.Every}
	round.released, round.release = context.WithCancel(context.Background())
	return round
}

// endsBy reports whether the round is planned to be over at t.
func (r *Round) endsBy(t time.Duration) bool {
	return (r.Fault.For > 0 || r.Fault.Timing.Instant) && r.Fault.For <= t-r.start
}

// random is the round's own source of chance. It follows from the fault's name
// and not its place, so a scenario can lose one fault and keep the others' draws.
func (r *Round) random(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, xxhash.Sum64String(r.Fault.Name)+uint64(r.number)))
}

// source is the word that stands for source in this round.
func (r *Round) source() string {
	if r.cause == nil {
		return Random
	}
	return cmp.Or(r.cause.Member, Random)
}

// Retry repeats a step that another fault may have made fail, as an operator would.
// The step must leave nothing half done.
func (r *Round) Retry(ctx context.Context, step func() error) error {
	for giveUp := time.Now().Add(retryTimeout); ; {
		err := step()
		switch {
		case err == nil:
			return nil
		case r.load.Err() != nil:
			return fmt.Errorf("%w, so start it earlier or raise duration: %w", ErrCutShort, err)
		case !r.disturbed() || time.Now().After(giveUp):
			return err
		}
		if !sleep.For(ctx, ElectionPoll) && r.load.Err() == nil {
			return err
		}
	}
}

// play takes a round that has picked its members through its stages. The end of the load
// cuts short the wait between them, but never an action, which would leave a member in doubt.
func (r *runner) play(ctx context.Context, round *Round) {
	defer r.finish(round)
	timing := round.Fault.Timing
	began := r.record(round, history.Fault{Stage: history.FaultStarting, Leader: round.Leader, After: round.cause})
	if start := Event(round.Fault.Name); start.OfFault() {
		r.events.publish(start, occurrence{began, round.Members})
	}
	if timing.OpenEnded {
		round.release()
	}
	effect, err := r.inject(ctx, round)
	if round.number > 0 && errors.Is(err, ErrCutShort) {
		r.noteFewerRounds(round)
		err = nil
	} else if err == nil {
		if timing.Operation && timing.Instant {
			effect.Figures = append(effect.Figures, history.Figure{Metric: "took", Value: (r.rec.Now() - began).Seconds()})
		}
		if effect.Gradual {
			began = r.rec.Now()
		}
		err = r.sustain(ctx, round, effect, began)
		if err != nil && round.number > 0 && max(began+round.Fault.For, r.rec.Now()) > r.plan.end() {
			r.noteFewerRounds(round)
			effect.Totals = nil
			err = nil
		}
	}
	if err != nil {
		failure := "took no effect: "
		if timing.Operation {
			failure = "was not completed: "
		}
		r.fail(round, failure+err.Error())
		if effect.Undo == nil {
			return
		}
		effect.Totals = nil
	}
	r.undo(ctx, round, effect)
}

func (r *runner) inject(load context.Context, round *Round) (Effect, error) {
	round.Random = round.random(r.plan.Seed + 1)
	round.load = load
	round.disturbed = r.disturbed
	parent, timing := load, round.Fault.Timing
	if timing.Timeout == 0 {
		parent = context.WithoutCancel(load)
	}
	ctx, cancel := context.WithTimeout(parent, cmp.Or(timing.Timeout, ActionTimeout))
	defer cancel()
	effect, err := round.Fault.Inject(ctx, *round)
	if err != nil && timing.Operation && load.Err() != nil && !errors.Is(err, ErrCutShort) {
		err = fmt.Errorf("the load ended first, so start it earlier or raise duration: %w", err)
	}
	return effect, err
}

// sustain confirms a round, and returns when it is time to undo it.
func (r *runner) sustain(load context.Context, round *Round, effect Effect, began time.Duration) (err error) {
	ctx := load
	if fault := round.Fault; fault.For > 0 || fault.Timing.Instant {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, began+fault.For-r.rec.Now())
		defer cancel()
	}
	if effect.Confirm != nil {
		effect.Evidence, err = effect.Confirm(ctx)
		if err != nil && effect.Lingers && ctx.Err() != nil {
			lingering, cancel := context.WithTimeout(load, lingerTimeout)
			defer cancel()
			effect.Evidence, err = effect.Confirm(lingering)
		}
		if err != nil {
			return err
		}
	}
	r.record(round, history.Fault{
		Stage: history.FaultConfirmed, Detail: effect.Evidence, Silenced: effect.Silenced, Cuts: effect.Cuts, Figures: effect.Figures,
	})
	<-ctx.Done()
	return nil
}

func (r *runner) undo(ctx context.Context, round *Round, effect Effect) {
	r.record(round, history.Fault{Stage: history.FaultUndoing})
	if effect.Taper != nil {
		round.release()
		effect.Taper(ctx)
	}
	if effect.Undo != nil {
		undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), cmp.Or(round.Fault.Timing.Timeout, ActionTimeout))
		defer cancel()
		if err := effect.Undo(undoing); err != nil {
			r.fail(round, "could not be undone: "+err.Error())
			r.mu.Lock()
			defer r.mu.Unlock()
			r.notUndone = append(r.notUndone, fmt.Errorf("fault %q could not be undone: %w", round.Fault.Name, err))
			return
		}
	}
	ended := history.Fault{Stage: history.FaultEnded}
	if effect.LateFigures != nil {
		ended.Figures = effect.LateFigures()
	}
	if effect.Totals != nil {
		var err error
		if ended.Detail, err = effect.Totals(); err != nil {
			r.fail(round, "did not hold: "+err.Error())
		}
	}
	r.events.publish(Event(round.Fault.Name+EndSuffix), occurrence{r.record(round, ended), round.Members})
}

// record fills in what all stages of a round share, and returns the time.
func (r *runner) record(round *Round, stage history.Fault) time.Duration {
	now := r.rec.Now()
	stage.Time = now
	stage.Name, stage.Type = round.Fault.Name, round.Fault.Type
	stage.Round = round.number
	stage.Members = round.Members
	r.rec.Append(&stage)
	return now
}

func (r *runner) fail(round *Round, why string) {
	r.record(round, history.Fault{Stage: history.FaultFailed, Detail: why})
}

// noteFewerRounds is for a repeat that the end of the load has overtaken. That fails
// nothing, since the fault has had its earlier rounds.
func (r *runner) noteFewerRounds(round *Round) {
	r.rec.Append(&history.Notice{Time: r.rec.Now(), ID: "fewer-rounds", Text: fmt.Sprintf(
		"The load ended before the fault %q had played all its %d rounds.", round.Fault.Name, round.Fault.Rounds)})
}
