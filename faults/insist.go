package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file keeps one fault from spoiling another.

const (
	// aftermath is how long a fault may still be felt once it is undone.
	aftermath = 7 * time.Second
	// insistLimit is how long a step is tried again.
	insistLimit = 10 * time.Second
	// lingerLimit is how long a round that lingers may outlast its For.
	lingerLimit = 5 * time.Second
)

// disturbed says whether any round but the caller's is under way, or has just been.
func (r *runner) disturbed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.playing > 1 || r.rec.Now() < r.calmAt
}

// insist repeats a step that another fault may have made fail, as an operator would.
// The step must leave nothing half done.
func (at site) insist(ctx context.Context, step func() error) error {
	for giveUp := time.Now().Add(insistLimit); ; {
		err := step()
		switch {
		case err == nil:
			return nil
		case at.load.Err() != nil:
			return fmt.Errorf("%w, so start it earlier or raise duration: %w", errCutShort, err)
		case !at.disturbed() || time.Now().After(giveUp):
			return err
		}
		if !sleep.For(ctx, electionPoll) && at.load.Err() == nil {
			return err
		}
	}
}
