package workload

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/units"
)

var leaderElectionType = Type{
	Name: "leader-election",
	Doc:  "Rivals for a Lease object, as controller managers and schedulers are. A leader that cannot renew in time loses.",
	Defaults: func() Settings {
		return &electionSettings{
			Locks: 2, Candidates: 3, LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		}
	},
}

const lockSize = 420

type electionSettings struct {
	Locks         int           `yaml:"locks" min:"1" max:"100" doc:"How many elections there are. Kubernetes has two, and most operators add one."`
	Candidates    int           `yaml:"candidates" min:"1" max:"9" doc:"The rivals in each."`
	LeaseDuration time.Duration `yaml:"lease-duration" min:"30ms" max:"24h" doc:"How long rivals must see a lock unchanged before they take it."`
	RenewDeadline time.Duration `yaml:"renew-deadline" min:"20ms" max:"24h" doc:"How long a leader tries to renew before it gives up."`
	RetryPeriod   time.Duration `yaml:"retry-period" min:"10ms" max:"24h" doc:"The wait between attempts."`
}

func (s *electionSettings) validate(report func(field, problem string)) {
	if s.LeaseDuration <= s.RenewDeadline {
		report("lease-duration", fmt.Sprintf("would let a rival take a lock that its leader still renews; make lease-duration longer than renew-deadline (%s)",
			units.FormatDuration(s.RenewDeadline)))
	}
	if s.RenewDeadline <= s.RetryPeriod {
		report("renew-deadline", fmt.Sprintf("leaves a leader no time to try again; make renew-deadline longer than retry-period (%s)",
			units.FormatDuration(s.RetryPeriod)))
	}
}

func (s *electionSettings) shape() shape {
	return shape{resource: leaseObjects, objects: s.Locks, size: lockSize, locks: s.Locks}
}

// An election starts with each lock held by one of its candidates.
type election struct{ candidates []*candidate }

type candidate struct {
	*electionSettings
	lock, index int
	leads       bool
	renewed     time.Duration
	// lease is its own view of the lock.
	lease  object
	random *rand.Rand
}

func (s *electionSettings) plan(p env) pattern {
	e := new(election)
	for lock := range s.Locks {
		for index := range s.Candidates {
			e.candidates = append(e.candidates, &candidate{
				electionSettings: s, lock: lock, index: index, leads: index == lock%s.Candidates,
				lease:  object{number: int64(index), name: fmt.Sprintf("kube-system/%s-%d", p.name, lock)},
				random: rand.New(rand.NewPCG(p.random.Uint64(), 0)),
			})
		}
	}
	return e
}

func (e *election) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for _, c := range e.candidates {
			if c.leads && !yield(c.claim("create", new(bool))) {
				return
			}
		}
	}
}

func (e *election) actors() (actors []func(*actorEnv)) {
	for _, c := range e.candidates {
		actors = append(actors, c.run)
	}
	return actors
}

// run is a component's life. One that has lost stands again, as after a restart.
func (c *candidate) run(s *actorEnv) {
	first := s.start + time.Duration(c.random.Float64()*float64(c.RetryPeriod))
	if !c.leads {
		if !c.campaign(s, first) {
			return
		}
		first = s.now()
	}
	for c.lead(s, first) {
		s.announce(history.Leadership{Lock: c.lock, Candidate: c.index, Lost: true, Renewed: c.renewed})
		if !c.campaign(s, s.now()+c.RetryPeriod) {
			return
		}
		first = s.now()
	}
}

// campaign returns true once the candidate leads, or false if the workload ends.
func (c *candidate) campaign(s *actorEnv, due time.Duration) bool {
	var seenRevision int64
	var seenSince time.Duration
	for ; s.wait(due); due = s.now() + time.Duration((1+1.2*c.random.Float64())*float64(c.RetryPeriod)) {
		var owner holder
		completed, open := s.do(c.observe(&owner), due, c.requestDeadline())
		if !open {
			return false
		} else if !completed {
			continue
		}
		if revision := c.lease.revision.Load(); revision != seenRevision {
			seenRevision, seenSince = revision, s.now()
		}
		if owner != nobody && s.now()-seenSince < c.LeaseDuration {
			continue
		}
		var won bool
		if _, open := s.do(c.claim("acquire", &won), s.now(), c.requestDeadline()); !open {
			return false
		} else if won {
			s.announce(history.Leadership{Lock: c.lock, Candidate: c.index})
			return true
		}
	}
	return false
}

// lead returns true once the leadership is lost, or false if the workload ends.
func (c *candidate) lead(s *actorEnv, due time.Duration) bool {
	giveUp := due + c.RenewDeadline
	c.renewed = due
	for s.wait(min(due, giveUp)) {
		if due >= giveUp {
			return true
		}
		var renewed bool
		if _, open := s.do(c.renew(&renewed), due, min(c.requestDeadline(), giveUp-due)); !open {
			return false
		}
		if due = s.now() + c.RetryPeriod; renewed {
			giveUp, c.renewed = due+c.RenewDeadline, s.now()
		}
	}
	return false
}

// requestDeadline leaves time for a second attempt, as Kubernetes does.
func (c *candidate) requestDeadline() time.Duration { return max(c.RenewDeadline/2, time.Second) }

func (c *candidate) self() holder { return holder(c.index + 1) }

func (c *candidate) observe(owner *holder) operation {
	return operation{kind: "observe", object: &c.lease, read: true, do: func(ctx context.Context, s store, op operation) (err error) {
		*owner, err = s.holder(ctx, op.object)
		return err
	}}
}

func (c *candidate) claim(kind string, won *bool) operation {
	return operation{kind: kind, object: &c.lease, size: lockSize, do: func(ctx context.Context, s store, op operation) (err error) {
		*won, err = s.claim(ctx, op.object, op.size, c.self())
		return err
	}}
}

// renew updates the lock without a read. After a conflict it looks whose the lock
// is, since a renewal of its own may have landed after it timed out.
func (c *candidate) renew(renewed *bool) operation {
	return operation{kind: "renew", object: &c.lease, size: lockSize, do: func(ctx context.Context, s store, op operation) (err error) {
		if *renewed, err = s.claim(ctx, op.object, op.size, c.self()); *renewed || err != nil {
			return err
		}
		look := &object{name: op.object.name}
		if owner, err := s.holder(ctx, look); err != nil || owner != c.self() {
			return err
		}
		op.object.revision.Store(look.revision.Load())
		*renewed, err = s.claim(ctx, op.object, op.size, c.self())
		return err
	}}
}
