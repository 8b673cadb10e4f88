package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// lookupLimit bounds one question for the leader, and so how long silent
	// members can delay a round that only notes who leads.
	lookupLimit = time.Second
	// electionLimit is how long a round that must know the leader waits for one.
	electionLimit = 15 * time.Second
	electionPoll  = 20 * time.Millisecond
	// askAgain is when a question for the leader gets another beside it. It may be waiting
	// for a silent member, while the others have elected one.
	askAgain = 200 * time.Millisecond
	// actionLimit bounds the injection of a round, and its undoing.
	actionLimit = 30 * time.Second
)

// Plan places faults in a run.
type Plan struct {
	Env
	// Start is the reading of the history's clock at which the load starts.
	Start time.Duration
	// Seed decides every choice that a Selector leaves open.
	Seed uint64
	// Clients may be nil, and then the operations that need it fail.
	Clients Clients
	// Folder gets the snapshots that are to be kept. Empty is the working folder.
	Folder string
	// Answers may be nil, and then no Ack or Compaction ever comes.
	Answers *Answers
}

// Run injects the faults and appends each stage of each round to rec. It returns
// once ctx is cancelled and every fault is undone; a fault without For lasts
// until then.
//
// A round that takes no effect is recorded as history.FaultFailed, and the
// others go on. Run's error says that a fault could not be undone, or, at once
// and with nothing done, that a spec is invalid.
func Run(ctx context.Context, cluster Cluster, specs []Spec, plan Plan, rec history.Recorder) error {
	specs, err := prepare(specs, plan.Env)
	if err != nil {
		return err
	}
	r := &runner{target: newTarget(cluster, plan.Members), plan: plan, rec: rec, harm: &harm{hurt: map[string]int{}}, cues: &cues{}, helpers: &sync.WaitGroup{}}
	r.target.clients, r.target.rec, r.target.seed, r.target.folder = plan.Clients, rec, plan.Seed, plan.Folder
	for _, member := range Specs(specs).AddedMembers(len(plan.Members)) {
		r.target.processes[member] = &process{member: member}
	}
	defer r.target.backups.discard()
	unfollow, err := r.followLogs(specs)
	if err != nil {
		return err
	}
	defer unfollow()
	defer r.helpers.Wait()
	var (
		wg   sync.WaitGroup
		open []*attempt
	)
	for i := range specs {
		if specs[i].After != "" {
			wg.Go(func() { r.follow(ctx, &specs[i]) })
		}
	}
	for _, rounds := range schedule(specs, plan.Duration) {
		start := rounds[0].start
		if !r.sleepUntil(ctx, plan.Start+start) && rec.Now() < plan.Start+start {
			break
		}
		// A round that began late also ends late. The rounds planned to follow
		// it wait, since an overlap that nobody planned could cost the quorum.
		var before, batch []*attempt
		open = slices.DeleteFunc(open, (*attempt).isOver)
		for _, a := range open {
			if a.endsBy(start) {
				before = append(before, a)
			}
		}
		for _, planned := range rounds {
			batch = append(batch, newAttempt(planned))
		}
		open = append(open, batch...)
		wg.Go(func() { r.runBatch(ctx, batch, before) })
	}
	<-ctx.Done()
	wg.Wait()
	return errors.Join(r.stuck...)
}

// prepare checks the specs, and returns a copy in which each has its settings.
func prepare(specs []Spec, env Env) ([]Spec, error) {
	specs = slices.Clone(specs)
	if env.Faults == nil {
		env.Faults = specs
	}
	var errs []error
	for i, spec := range specs {
		spec.Validate(env, func(_, problem string) { errs = append(errs, errors.New(problem)) })
		if specs[i].Settings = spec.settings(); specs[i].Settings == nil {
			errs = append(errs, fmt.Errorf("fault %q has the unknown type %q", spec.name(), spec.Type))
		}
	}
	return specs, errors.Join(errs...)
}

// target is a cluster, with what each family of faults is doing to it.
type target struct {
	cluster   Cluster
	clients   Clients
	rec       history.Recorder
	processes map[string]*process
	backups   backups
	seed      uint64
	folder    string
	// reconfiguring is held by a round that changes the list of members. etcd allows
	// one learner at a time.
	reconfiguring sync.Mutex

	mu     sync.Mutex
	joined []string
}

func newTarget(cluster Cluster, members []string) *target {
	t := &target{cluster: cluster, processes: map[string]*process{}, joined: members}
	for _, member := range members {
		t.processes[member] = &process{member: member}
	}
	return t
}

// members lists those that the cluster began with, and those that have been added.
func (t *target) members() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.joined
}

func (t *target) admit(member string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.joined = append(slices.Clip(t.joined), member)
}

// attempt is a round that has come due.
type attempt struct {
	round
	members []string
	// settings are the spec's, with what a placer chose for this round.
	settings Settings
	// cause is nil unless the fault follows an event.
	cause *history.Cause
	// over is closed, by giveWay, once the rounds that are planned to follow may start.
	over    chan struct{}
	giveWay func()
}

func newAttempt(planned round) *attempt {
	over := make(chan struct{})
	return &attempt{round: planned, over: over, giveWay: sync.OnceFunc(func() { close(over) })}
}

func (a *attempt) isOver() bool {
	select {
	case <-a.over:
		return true
	default:
		return false
	}
}

// placed returns a copy to play, whose spec has the round's own settings.
func (a *attempt) placed() *attempt {
	placed, spec := *a, *a.spec
	placed.spec, spec.Settings = &spec, a.settings
	return &placed
}

type runner struct {
	target *target
	plan   Plan
	rec    history.Recorder
	// cues has the events that Plan.Answers does not.
	cues *cues
	// helpers are goroutines that a round has dismissed, and has no time to wait for.
	helpers *sync.WaitGroup
	*harm
}

// harm is what the rounds of a run have done.
type harm struct {
	mu sync.Mutex
	// hurt counts the rounds under way on each member.
	hurt map[string]int
	// playing counts all those rounds, and calmAt is when the last to end is no longer felt.
	playing int
	calmAt  time.Duration
	stuck   []error
}

// runBatch plays rounds that start together. All pick their members before any
// acts, so that they agree on who leads.
func (r *runner) runBatch(ctx context.Context, batch, before []*attempt) {
	for _, a := range before {
		<-a.over
	}
	// These rounds see the members that earlier ones have added.
	r = new(*r)
	r.plan.Members = r.target.members()
	needed := slices.ContainsFunc(batch, func(a *attempt) bool { return a.spec.needsLeader() })
	leader, leaderErr := r.findLeader(ctx, needed)
	late := r.rec.Now() >= r.plan.Start+r.plan.Duration
	var playing []*attempt
	for _, a := range batch {
		var reason string
		switch {
		case late && a.number > 0:
			r.noteFewerRounds(a)
			a.giveWay()
			continue
		case leaderErr != nil && a.spec.needsLeader():
			reason = "found no leader to choose its members by: " + leaderErr.Error()
		case late || ctx.Err() != nil:
			reason = "the load ended before it could start"
		case !r.pick(a, leader):
			reason = "found too few members to choose from"
		default:
			playing = append(playing, a)
			continue
		}
		r.record(a, history.Fault{Stage: history.FaultFailed, Detail: reason})
		a.giveWay()
	}
	var wg sync.WaitGroup
	for _, a := range playing {
		wg.Go(func() {
			r.play(ctx, a.placed(), leader)
			r.finish(a)
		})
	}
	wg.Wait()
}

// noteFewerRounds is for a repeat that the end of the load has overtaken. That fails
// nothing, since the fault has had its earlier rounds.
func (r *runner) noteFewerRounds(a *attempt) {
	r.rec.Append(&history.Notice{Time: r.rec.Now(), ID: "fewer-rounds", Text: fmt.Sprintf(
		"The load ended before the fault %q had played all its %d rounds.", a.spec.name(), a.spec.Rounds(r.plan.Duration))})
}

// findLeader asks who leads, and if patient waits out an election.
func (r *runner) findLeader(ctx context.Context, patient bool) (string, error) {
	ask := func(ctx context.Context, limit time.Duration) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return r.target.cluster.Leader(ctx)
	}
	if !patient {
		return ask(ctx, lookupLimit)
	}
	type answer struct {
		leader string
		err    error
	}
	ctx, cancel := context.WithTimeout(ctx, electionLimit)
	defer cancel()
	answers := make(chan answer)
	for last := errors.New("no member answered"); ; {
		r.helpers.Go(func() {
			leader, err := ask(ctx, 3*lookupLimit)
			select {
			case answers <- answer{leader, err}:
			case <-ctx.Done():
			}
		})
		select {
		case a := <-answers:
			if last = a.err; a.err == nil || !sleep.For(ctx, electionPoll) {
				return a.leader, a.err
			}
		case <-time.After(askAgain):
		case <-ctx.Done():
			return "", last
		}
	}
}

func (r *runner) pick(a *attempt, leader string) (ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	preferred := preference(r.plan.Members, r.hurt, a.random(r.plan.Seed))
	a.settings = a.spec.Settings
	a.members, ok = a.spec.selector().withSource(r.plan.Env, a.source()).resolve(r.plan.Env, leader, preferred)
	if p, places := a.settings.(placer); places && ok {
		a.settings, a.members, ok = p.place(a.members, r.plan.Env, leader, preferred)
	}
	for _, member := range a.members {
		r.hurt[member]++
	}
	if ok {
		r.playing++
	}
	return ok
}

func (r *runner) finish(a *attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, member := range a.members {
		r.hurt[member]--
	}
	r.playing, r.calmAt = r.playing-1, r.rec.Now()+aftermath
	a.giveWay()
}
