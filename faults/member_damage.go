package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// damaging is embedded in the settings of the faults that damage files.
type damaging struct{}

func (damaging) profile() profile {
	return operation(inject.Follower, control.CanKill|control.CanAccessFiles)
}

// reactionTimeout is how long a round looks on, for a member that neither serves nor crashes.
const reactionTimeout = 5 * time.Second

// A tampering changes the files of one member, and says what it did.
type tampering func(member string) (string, error)

// damage tampers with members while they are down. Whatever etcd makes of that is
// evidence, and no failure of the round. The bystanders' reactions are reported too.
func damage(ctx context.Context, t *target, members, bystanders []string, tamper tampering) (inject.Effect, error) {
	watched := slices.Concat(members, bystanders)
	done := make([]string, len(watched))
	err := t.WhileHeld(ctx, members, inject.Killed, func() error {
		return inject.ForEach(members, func(i int, member string) error {
			deed, err := tamper(member)
			done[i] = deed + "; it "
			return err
		})
	})
	if err != nil {
		return inject.Effect{}, err
	}
	look := func() (string, error) {
		asking, cancel := context.WithTimeout(context.Background(), inject.LookupTimeout)
		defer cancel()
		evidence := make([]string, len(watched))
		unsettled := inject.ForEach(watched, func(i int, member string) error {
			reaction, settled := t.files.Reaction(asking, member)
			evidence[i] = member + ": " + done[i] + reaction
			if !settled {
				return errors.New(reaction)
			}
			return nil
		})
		return strings.Join(evidence, "; "), unsettled
	}
	looking, cancel := context.WithTimeout(ctx, reactionTimeout)
	defer cancel()
	evidence, _ := inject.Poll(look)(looking)
	// A check of etcd's may notice later, within the round's For.
	return inject.Effect{Evidence: evidence, Totals: func() (string, error) {
		evidence, _ := look()
		return evidence, nil
	}}, nil
}

var corruptType = Type{
	Name:     "corrupt",
	Doc:      "Kills the member, by default a follower, damages its WAL or database, and starts it again. The damage is not undone.",
	Defaults: func() Settings { return &corrupt{File: walFiles, How: control.Garble} },
}

type corrupt struct {
	damaging
	File diskFiles          `yaml:"file" enum:"wal,db" doc:"The file that is damaged."`
	How  control.Corruption `yaml:"how" enum:"garble,alter,drop" doc:"garble overwrites bytes of a WAL record or a database page. alter changes one key's value in the database. drop loses the later part of the WAL, or one key's latest revision."`
}

func (s *corrupt) validate(_ Spec, _ Env, report reporter) {
	if s.File == walFiles && s.How == control.Alter {
		report("how", `alters a value, which only the database has; add "file: db", or write garble or drop`)
	}
}

func (s *corrupt) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	return damage(ctx, t, at.Members, nil, func(member string) (string, error) {
		seed := t.seed ^ xxhash.Sum64String(at.Fault.Name+" "+member)
		if s.File == walFiles {
			return t.files.CorruptWAL(member, s.How, seed)
		}
		return t.files.CorruptDatabase(member, s.How, seed)
	})
}

var wipeType = Type{
	Name:     "wipe",
	Doc:      "Kills the member, by default a follower, deletes its data, and starts it again without replacing it in the list of members.",
	Defaults: func() Settings { return &wipe{} },
}

type wipe struct {
	alwaysValid
	damaging
	Rejoin bool `yaml:"rejoin" doc:"Starts it with initial-cluster-state=existing, which gets it past etcd's first refusal."`
}

func (s *wipe) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	return damage(ctx, t, at.Members, nil, func(member string) (string, error) {
		return t.files.Wipe(member, s.Rejoin)
	})
}

var swapDataType = Type{
	Name:     "swap-data",
	Doc:      "Kills the member, by default a follower, and starts it on a copy of another member's data, and so with that one's ID.",
	Traits:   Traits{DuplicatesMemberID: true},
	Defaults: func() Settings { return &swapData{} },
}

type swapData struct {
	damaging
	From inject.Selector `yaml:"from" doc:"The member whose data is copied. The default is another follower, or else the leader."`
}

func (s *swapData) validate(spec Spec, env Env, report reporter) {
	s.From.Validate(env.topology(), env.added(), func(problem string) { report("from", problem) })
	switch {
	case spec.selector().Most(env.topology()) >= len(env.Members):
		report("member", "leaves no other member whose data it could copy; name fewer or add members")
	case s.From.Most(env.topology()) > 1:
		report("from", "copies from several members; name one")
	case len(s.From) == 1 && !slices.Contains(inject.Keywords, s.From[0]) && slices.Contains(spec.Member, s.From[0]):
		report("from", "gives a member its own data; name another")
	}
}

func (s *swapData) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	others := inject.Without(at.Topology.Members, at.Members...)
	sources := slices.Concat(inject.Without(others, at.Leader), others)
	if len(s.From) > 0 {
		sources, _ = s.From.Resolve(inject.Candidates{Topology: at.Topology, Leader: at.Leader, Preferred: others})
	}
	if sources = inject.Without(sources, at.Members...); len(sources) == 0 {
		return inject.Effect{}, errors.New(`"from" picks no other member than those that it hits`)
	}
	from := sources[0]
	// Frozen, its files are as in a snapshot of its disk.
	err := t.WhileHeld(ctx, []string{from}, inject.Paused, func() error {
		return inject.ForEach(at.Members, func(_ int, member string) error { return t.files.CopyData(from, member) })
	})
	if err != nil {
		return inject.Effect{}, err
	}
	return damage(ctx, t, at.Members, []string{from}, func(member string) (string, error) {
		return t.files.SwapData(from, member)
	})
}
