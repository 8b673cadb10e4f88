package faults

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/units"
)

var slowDiskType = Type{
	Name:     "slow-disk",
	Doc:      "Makes the member's syncs wait, for a latency or to keep to a volume's limits. The real disk's time comes on top.",
	Traits:   Traits{HoldsSyncs: true},
	Defaults: func() Settings { return &slowDisk{Files: allFiles} },
}

type slowDisk struct {
	Latency   time.Duration   `yaml:"latency" max:"1h" doc:"Added to each sync."`
	Jitter    time.Duration   `yaml:"jitter" doc:"Each sync's latency is drawn evenly from this much below to this much above."`
	Bandwidth units.Bandwidth `yaml:"bandwidth" zero:"off" min:"1kB/s" doc:"The most that each member may flush, such as 125MiB/s, or off."`
	IOPS      int             `yaml:"iops" min:"0" doc:"The most write operations a second for each member, or 0 for no limit."`
	Files     diskFiles       `yaml:"files" enum:"wal,db,all" doc:"The files that it hits: the WAL, the database with its snapshots, or both."`
	Writes    bool            `yaml:"writes" doc:"Holds each write call on those files too, and not only their syncs."`
}

func (*slowDisk) needs() Need { return NeedDisks }

func (s *slowDisk) limited() bool { return s.Bandwidth > 0 || s.IOPS > 0 }

func (s *slowDisk) rule() DiskRule {
	rule := s.Files.rule()
	rule.Latency, rule.Jitter, rule.Bandwidth, rule.IOPS = s.Latency, s.Jitter, float64(s.Bandwidth), float64(s.IOPS)
	rule.Writes = s.Writes
	return rule
}

func (s *slowDisk) validate(_ Spec, _ Env, report func(field, problem string)) {
	switch {
	case s.Latency == 0 && !s.limited():
		report("latency", "would slow nothing; set latency, such as latency: 15ms, or bandwidth or iops")
	case s.Latency == 0 && s.Writes:
		report("writes", "holds writes for no time; set latency, such as latency: 15ms, or leave writes out")
	case s.Jitter > s.Latency:
		report("jitter", fmt.Sprintf("has a jitter of %v around a latency of %v; make the latency at least as long", s.Jitter, s.Latency))
	}
}

func (s *slowDisk) inject(_ context.Context, t *target, at site) (effect, error) {
	slowed, err := impair(t, at.members, s.rule())
	if err != nil {
		return effect{undo: slowed.lift}, err
	}
	witnesses := make([]fsyncWitness, len(at.members))
	ctx, dismiss := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	if source, has := t.cluster.(control.Metrics); has && s.rule().WAL {
		for i, member := range at.members {
			watching.Go(func() { witnesses[i].watch(ctx, source, member, slowed.each[i]) })
		}
	}
	e := slowed.effect(func(i int, tally DiskTally) (string, error) {
		seen, err := s.describe(tally)
		if err != nil {
			return "", err
		}
		agreed, err := witnesses[i].testimony()
		return seen + agreed, err
	})
	e.undo = func(ctx context.Context) error {
		dismiss()
		defer watching.Wait()
		return slowed.lift(ctx)
	}
	return e, nil
}

func (s *slowDisk) describe(tally DiskTally) (string, error) {
	flushed := fmt.Sprintf("flushed %s in %s", countOf(int(tally.Bytes), "byte"), countOf(int(tally.Operations), "operation"))
	if tally.Hit == 0 {
		return "", fmt.Errorf("%s and never reached the limit; raise the load, or add the volume's latency", flushed)
	}
	seen := fmt.Sprintf("held %d of %s", tally.Hit-tally.Writes, countOf(tally.Syncs, "sync")) + heldWrites(tally)
	if tally.Held > 0 {
		seen += fmt.Sprintf(" for %s in all", tally.Held.Round(100*time.Microsecond))
	}
	if s.limited() {
		seen += ", " + flushed
	}
	return seen, nil
}
