package faults

import (
	"context"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// Plan places faults in a run.
type Plan struct {
	Env
	// Start is the reading of the history's clock at which the load starts.
	Start time.Duration
	// Seed decides every choice that a fault leaves open.
	Seed uint64
	// Clients may be nil, and then the operations that need it fail.
	Clients control.Clients
	// Dir gets the snapshots that are to be kept. Empty is the working directory.
	Dir string
	// Answers may be nil, and then no ack or compaction ever comes.
	Answers *inject.Answers
}

// target is a cluster, with what the faults of a run share.
type target struct {
	*inject.Target
	clients control.Clients
	rec     history.Recorder
	seed    uint64
	dir     string
	specs   []Spec

	backups  backups
	expiries expiries
	// reconfiguring is held by a round that changes the list of members. etcd allows
	// one learner at a time.
	reconfiguring sync.Mutex
}

// Run plays the faults as inject.Run does, until ctx is cancelled and every fault is undone.
// If a spec is invalid, it fails at once and does nothing.
func Run(ctx context.Context, cluster control.Cluster, specs []Spec, plan Plan, rec history.Recorder) error {
	if err := validateAll(specs, plan.Env); err != nil {
		return err
	}
	t := &target{
		Target: inject.NewTarget(cluster, plan.topology()), clients: plan.Clients,
		rec: rec, seed: plan.Seed, dir: plan.Dir, specs: plan.Faults,
		expiries: expiries{rounds: map[string]int{}},
	}
	defer t.backups.discard()
	faults := make([]*inject.Fault, len(specs))
	for i, spec := range specs {
		faults[i] = spec.on(t, plan.Duration)
	}
	timing := inject.Plan{Start: plan.Start, Duration: plan.Duration, Seed: plan.Seed, Answers: plan.Answers}
	return inject.Run(ctx, t.Target, faults, timing, rec)
}

// on binds a valid spec to a target, for a load of the given duration.
func (s Spec) on(t *target, duration time.Duration) *inject.Fault {
	settings, profile := s.settings(), s.profile()
	return &inject.Fault{
		Name: s.name(), Type: s.Type,
		Rounds: int(s.Rounds(duration)), At: s.At, Every: s.Every, For: s.For,
		After: s.After, Wait: s.Wait, Within: s.Within, Timing: profile.timing,
		Member: s.selector(), NeedsLeader: profile.needs.Has(control.CanMoveLeader), Place: profile.place,
		Inject: func(ctx context.Context, at inject.Round) (inject.Effect, error) { return settings.inject(ctx, t, at) },
	}
}
