package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

var errNoClients = errors.New("there is no client to send it")

// wholeCluster is embedded in the settings of an operation that picks no member.
type wholeCluster struct{}

func (wholeCluster) validate(s Spec, _ Env, report reporter) {
	if len(s.Member) > 0 && !slices.Equal(s.Member, inject.Selector{inject.All}) {
		report("member", "works on the whole cluster; leave member out")
	}
}

// answering lists the members that answer now. An operator would pass over the others.
func answering(ctx context.Context, maintenance control.Maintenance, members []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*inject.LookupTimeout)
	defer cancel()
	up := make([]string, len(members))
	err := inject.ForEach(members, func(i int, member string) error {
		_, err := maintenance.Status(ctx, member)
		if err == nil {
			up[i] = member
		}
		return err
	})
	if up = inject.Without(up, ""); len(up) > 0 {
		return up, nil
	}
	return nil, err
}

var compactType = Type{
	Name:     "compact",
	Doc:      "Drops the history of old revisions, and waits until the members have worked it off. The database file does not shrink.",
	Traits:   Traits{RemovesData: true},
	Defaults: func() Settings { return &compact{} },
}

type compact struct {
	wholeCluster
	Keep int `yaml:"keep" min:"0" max:"1000000000" doc:"How many revisions before the current one stay."`
}

func (*compact) profile() profile {
	return operation(inject.All, control.CanMaintain)
}

func (c *compact) inject(ctx context.Context, t *target, at inject.Round) (e inject.Effect, err error) {
	err = at.Retry(ctx, func() (err error) {
		e.Evidence, err = c.once(ctx, t, at.Members)
		return err
	})
	return e, err
}

func (c *compact) once(ctx context.Context, t *target, members []string) (evidence string, err error) {
	if t.clients == nil {
		return "", errNoClients
	}
	if members, err = answering(ctx, t.maintenance, members); err != nil {
		return "", err
	}
	current, err := t.clients.Revision(ctx)
	if err != nil {
		return "", err
	}
	revision := current - int64(c.Keep)
	if revision < 1 {
		return "", fmt.Errorf("it keeps %d revisions, and there were only %d", c.Keep, current)
	}
	if err := t.clients.Compact(ctx, revision); err != nil {
		return "", err
	}
	err = inject.ForEach(members, func(_ int, member string) error { return t.maintenance.AwaitCompaction(ctx, member, revision) })
	return fmt.Sprintf("%s compacted up to revision %d", strings.Join(members, ", "), revision), err
}

var disarmType = Type{
	Name:     "disarm",
	Doc:      "Ends every alarm. etcd raises NOSPACE again at the next write if the database is still too large.",
	Traits:   Traits{ClearsAlarms: true},
	Defaults: func() Settings { return &disarm{} },
}

type disarm struct{ wholeCluster }

func (*disarm) profile() profile {
	return operation(inject.All, control.CanMaintain)
}

func (*disarm) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	members, err := answering(ctx, t.maintenance, at.Members)
	if err != nil {
		return inject.Effect{}, err
	}
	alarms, err := t.maintenance.Disarm(ctx, members[0])
	if err == nil && len(alarms) == 0 {
		err = errors.New("there was no alarm")
	}
	return inject.Effect{Evidence: "ended the alarm " + strings.Join(alarms, " and ")}, err
}

var deleteType = Type{
	Name:     "delete",
	Doc:      "Deletes all of a workload's objects in one request, as etcdctl del --prefix does. It works on a full database.",
	Traits:   Traits{RemovesData: true, DeletesObjects: true},
	Defaults: func() Settings { return &deletion{} },
}

type deletion struct {
	wholeCluster
	Workload string `yaml:"workload" required:"true" doc:"The name of the workload."`
}

func (*deletion) profile() profile {
	return operation(inject.All, 0)
}

func (d *deletion) validate(s Spec, env Env, report reporter) {
	d.wholeCluster.validate(s, env, report)
	if len(env.Workloads) == 0 {
		report("workload", "has nothing to delete, since heartbeats, leader elections and kubernetes workloads are left alone; add another workload")
	} else if !slices.Contains(env.Workloads, d.Workload) {
		report("workload", fmt.Sprintf("names %q, which is no workload whose objects it can delete; %s", d.Workload, inject.Suggest(d.Workload, env.Workloads)))
	}
}

func (d *deletion) inject(ctx context.Context, t *target, _ inject.Round) (inject.Effect, error) {
	if t.clients == nil {
		return inject.Effect{}, errNoClients
	}
	deleted, err := t.clients.Delete(ctx, d.Workload)
	if err == nil && deleted == 0 {
		err = fmt.Errorf("%s had no objects", d.Workload)
	}
	return inject.Effect{Evidence: fmt.Sprintf("deleted %s of %s", words.Count(deleted, "object"), d.Workload)}, err
}

var defragType = Type{
	Name:     "defrag",
	Doc:      "Rewrites the database without its free pages, by default on all members. A member serves nothing meanwhile.",
	Traits:   Traits{RewritesDatabase: true},
	Defaults: func() Settings { return &defrag{Order: rollingDefrag} },
}

type defragOrder string

const (
	rollingDefrag defragOrder = "rolling"
	// worthReclaiming keeps a small database, which is always partly free, from being
	// defragmented over and over.
	worthReclaiming   = units.MiB
	fragmentationPoll = 250 * time.Millisecond
)

type defrag struct {
	alwaysValid
	Order defragOrder `yaml:"order" enum:"rolling,together" doc:"One member after another with the leader last, or all at once."`
	Above units.Ratio `yaml:"above" zero:"off" min:"1%" max:"99%" doc:"Keeps watch for as long as the fault lasts, and defragments a member whenever this share of its file, and at least 1MiB, is free."`
}

func (d *defrag) profile() profile {
	p := operation(inject.All, control.CanMaintain)
	p.timing.Instant = d.Above == 0
	p.copiesTogether = d.Order != rollingDefrag
	return p
}

func (d *defrag) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	work := &defragRound{target: t, order: d.Order, try: at.Retry}
	if d.Above > 0 {
		work.try = func(_ context.Context, step func() error) error { return step() }
		return work.whenever(at.Members, d.Above), nil
	}
	if err := work.pass(ctx, at.Members); err != nil {
		return inject.Effect{}, err
	}
	return inject.Effect{Evidence: work.evidence(), Figures: work.figures()}, nil
}

// defragRound is the work of one round.
type defragRound struct {
	target *target
	order  defragOrder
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

func (w *defragRound) pass(ctx context.Context, members []string) error {
	one := func(member string) error { return w.try(ctx, func() error { return w.once(ctx, member) }) }
	if w.order != rollingDefrag {
		return inject.ForEach(members, func(_ int, member string) error { return one(member) })
	}
	for left := slices.Clone(members); len(left) > 0; {
		// The leader may change on the way. Without one, any order will do.
		leader, _ := w.target.LeaderWithin(ctx, inject.LookupTimeout)
		next := max(slices.IndexFunc(left, func(member string) bool { return member != leader }), 0)
		if err := one(left[next]); err != nil {
			return fmt.Errorf("%s: %w", left[next], err)
		}
		left = slices.Delete(left, next, next+1)
	}
	return nil
}

func (w *defragRound) once(ctx context.Context, member string) error {
	before, err := w.target.maintenance.Status(ctx, member)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := w.target.maintenance.Defragment(ctx, member); err != nil {
		return err
	}
	took := time.Since(began)
	after, err := w.target.maintenance.Status(ctx, member)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done = append(w.done, defragmented{member, before.DBSize, after.DBSize, took})
	return nil
}

// whenever keeps watch until the round is undone.
func (w *defragRound) whenever(members []string, above units.Ratio) inject.Effect {
	undo := untilUndone(func(ctx context.Context) error {
		for ok := true; ok; ok = sleep.For(ctx, fragmentationPoll) {
			if err := w.pass(ctx, w.fragmented(ctx, members, above)); err != nil && ctx.Err() == nil {
				w.mu.Lock()
				w.failure = err
				w.mu.Unlock()
			}
		}
		return nil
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
	return inject.Effect{Confirm: inject.Poll(look), Totals: look, LateFigures: w.figures, Undo: undo}
}

func (w *defragRound) fragmented(ctx context.Context, members []string, above units.Ratio) []string {
	return slices.DeleteFunc(slices.Clone(members), func(member string) bool {
		ctx, cancel := context.WithTimeout(ctx, inject.LookupTimeout)
		defer cancel()
		status, err := w.target.maintenance.Status(ctx, member)
		return err != nil ||
			status.DBSize-status.DBInUse < max(int64(worthReclaiming), int64(float64(above)*float64(status.DBSize)))
	})
}

func (w *defragRound) evidence() string {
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
func (w *defragRound) figures() []history.Figure {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.done) == 0 {
		return nil
	}
	reclaimed, took := history.Figure{Metric: "reclaimed"}, history.Figure{Metric: "took"}
	for _, d := range w.done {
		reclaimed.Value = max(reclaimed.Value, float64(d.before-d.after))
		took.Value = max(took.Value, d.took.Seconds())
	}
	return []history.Figure{reclaimed, took}
}
