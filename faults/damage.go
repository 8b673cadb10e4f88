package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

var corruptType = Type{
	Name:     "corrupt",
	Doc:      "Kills the member, by default a follower, damages its WAL or database, and starts it again. The damage is not undone.",
	Defaults: func() Settings { return &corrupt{File: walFiles, How: Garble} },
}

var wipeType = Type{
	Name:     "wipe",
	Doc:      "Kills the member, by default a follower, deletes its data, and starts it again without replacing it in the list of members.",
	Defaults: func() Settings { return &wipe{} },
}

var swapDataType = Type{
	Name:     "swap-data",
	Doc:      "Kills the member, by default a follower, and starts it on a copy of another member's data, and so with that one's ID.",
	Traits:   Traits{DuplicatesMemberID: true},
	Defaults: func() Settings { return &swapData{} },
}

var errNoFiles = errors.New("this cluster's members' files are out of reach")

// mistake is embedded in the settings of the faults that damage files.
type mistake struct{ operation }

func (mistake) needs() Need             { return NeedProcesses | NeedFiles }
func (mistake) defaultMember() Selector { return Selector{wordFollower} }

// reactionLimit is how long a round looks on, for a member that neither serves nor crashes.
const reactionLimit = 5 * time.Second

// damage tampers with members while they are down. Whatever etcd makes of that is
// evidence, and no failure of the round. The bystanders' reactions are reported too.
func damage(ctx context.Context, t *target, members, bystanders []string, tamper func(files Files, member string) (string, error)) (effect, error) {
	files, ok := t.cluster.(Files)
	if !ok {
		return effect{}, errNoFiles
	}
	watched := slices.Concat(members, bystanders)
	done := make([]string, len(watched))
	err := whileSilent(ctx, t, members, killed, func() error {
		return together(members, func(i int, member string) error {
			deed, err := tamper(files, member)
			done[i] = deed + "; it "
			return err
		})
	})
	if err != nil {
		return effect{}, err
	}
	look := func() (string, error) {
		asking, cancel := context.WithTimeout(context.Background(), lookupLimit)
		defer cancel()
		evidence := make([]string, len(watched))
		unsettled := together(watched, func(i int, member string) error {
			reaction, settled := files.Reaction(asking, member)
			if evidence[i] = member + ": " + done[i] + reaction; !settled {
				return errors.New(reaction)
			}
			return nil
		})
		return strings.Join(evidence, "; "), unsettled
	}
	looking, cancel := context.WithTimeout(ctx, reactionLimit)
	defer cancel()
	evidence, _ := awaiting(look)(looking)
	// A check of etcd's may notice later, within the round's For.
	return effect{evidence: evidence, totals: func() (string, error) {
		evidence, _ := look()
		return evidence, nil
	}}, nil
}

type corrupt struct {
	mistake
	File diskFiles  `yaml:"file" enum:"wal,db" doc:"The file that is damaged."`
	How  Corruption `yaml:"how" enum:"garble,alter,drop" doc:"garble overwrites bytes of a WAL record or a database page. alter changes one key's value in the database. drop loses the later part of the WAL, or one key's latest revision."`
}

func (s *corrupt) validate(_ Spec, _ Env, report func(field, problem string)) {
	if s.File == walFiles && s.How == Alter {
		report("how", `alters a value, which only the database has; add "file: db", or write garble or drop`)
	}
}

func (s *corrupt) inject(ctx context.Context, t *target, at site) (effect, error) {
	return damage(ctx, t, at.members, nil, func(files Files, member string) (string, error) {
		seed := t.seed ^ xxhash.Sum64String(at.spec.name()+" "+member)
		if s.File == walFiles {
			return files.CorruptWAL(member, s.How, seed)
		}
		return files.CorruptDatabase(member, s.How, seed)
	})
}

type wipe struct {
	mistake
	Rejoin bool `yaml:"rejoin" doc:"Starts it with initial-cluster-state=existing, which gets it past etcd's first refusal."`
}

func (s *wipe) inject(ctx context.Context, t *target, at site) (effect, error) {
	return damage(ctx, t, at.members, nil, func(files Files, member string) (string, error) { return files.Wipe(member, s.Rejoin) })
}

type swapData struct {
	mistake
	From Selector `yaml:"from" doc:"The member whose data is copied. The default is another follower, or else the leader."`
}

func (s *swapData) validate(spec Spec, env Env, report func(field, problem string)) {
	s.From.validate(env, func(problem string) { report("from", problem) })
	switch {
	case spec.selector().most(env) >= len(env.Members):
		report("member", "leaves no other member whose data it could copy; name fewer or add members")
	case s.From.most(env) > 1:
		report("from", "copies from several members; name one")
	case len(s.From) == 1 && !slices.Contains(keywords, s.From[0]) && slices.Contains(spec.Member, s.From[0]):
		report("from", "gives a member its own data; name another")
	}
}

func (s *swapData) inject(ctx context.Context, t *target, at site) (effect, error) {
	files, ok := t.cluster.(Files)
	if !ok {
		return effect{}, errNoFiles
	}
	others := without(at.env.Members, at.members)
	sources := slices.Concat(without(others, []string{at.leader}), others)
	if len(s.From) > 0 {
		sources, _ = s.From.resolve(at.env, at.leader, others)
	}
	if sources = without(sources, at.members); len(sources) == 0 {
		return effect{}, errors.New(`"from" picks no other member than those that it hits`)
	}
	from := sources[0]
	// Frozen, its files are as in a snapshot of its disk.
	err := whileSilent(ctx, t, []string{from}, paused, func() error {
		return together(at.members, func(_ int, member string) error { return files.CopyData(from, member) })
	})
	if err != nil {
		return effect{}, err
	}
	return damage(ctx, t, at.members, []string{from}, func(files Files, member string) (string, error) { return files.SwapData(from, member) })
}
