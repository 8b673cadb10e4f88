// Package guard ends the load of a run before it harms a cluster that the run did not make:
// before a database nears its quota, at the first alarm that no planned disarm will end, and
// when the cluster plainly suffers.
//
// A Guard asks the cluster nothing. Begin takes what is known of each database, and refuses to
// guess the rest. From then on the run shows it the members' samples and its own records, and has
// each put admitted. A sampled size is always out of date, so the headroom below the quota is
// reckoned from the worst that the writes since may have added, their later removal included.
package guard

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Rules are what the user has said of a cluster, and of the run.
type Rules struct {
	// Quota and DBSize stand in for what a member does not tell. Zero is not given.
	Quota, DBSize int64
	// Loads counts the shards that send a like load at the same time. Zero is one.
	Loads int
	// Tolerant lets the load go on while the cluster suffers, since that is planned or accepted.
	Tolerant bool
	// DisarmRounds has the planned rounds of each fault that clears alarms, by its name, if the
	// run may do them. An alarm that comes during the load waits for them.
	DisarmRounds map[string]int64
	// PriorRuns is shared by the runs that one command makes on the cluster. It may be nil.
	PriorRuns *PriorRuns
}

// PriorRuns is what the runs of one command, which follow one another, pass on to the next.
type PriorRuns struct {
	// grown is the most that they have added to the database since Rules.DBSize was true.
	grown int64
	harm  error
}

// Harm says why no further run should load the cluster, or is nil.
func (p *PriorRuns) Harm() error { return p.harm }

// Guard watches over one run. Its methods are safe for concurrent use.
type Guard struct {
	rules Rules

	mu sync.Mutex
	// headroom is nil until Begin has succeeded.
	headroom *headroom
	writes   writeTimer
	leaders  leaderTracker

	maintenance maintenance
	// loading is set from the starting population to the end of the load.
	loading bool
	// cause is why the load was stopped.
	cause error
	halt  func(error)
	// apiPuts ends each admitted call of a real API server.
	apiPuts map[uint64]func()
	// deletes has the key's length for each open call that removes one key if it succeeds.
	deletes map[uint64]int
	end     context.CancelFunc
}

// New returns a guard that admits nothing before Begin.
func New(rules Rules) *Guard {
	if rules.PriorRuns == nil {
		rules.PriorRuns = new(PriorRuns)
	}
	var disarms int64
	for _, rounds := range rules.DisarmRounds {
		disarms += rounds
	}
	return &Guard{
		rules: rules, leaders: leaderTracker{},
		writes:  writeTimer{open: map[uint64]time.Time{}, overdue: map[uint64]bool{}},
		apiPuts: map[uint64]func(){}, deletes: map[uint64]int{},
		maintenance: maintenance{compactions: map[uint64]bool{}, planned: disarms, disarms: map[round]bool{}},
	}
}

// Begin takes what is known of each member's database, and says whether the run may write.
// If it succeeds, End must follow.
func (g *Guard) Begin(members []Database) ([]history.Notice, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range members {
		if len(m.Alarms) > 0 {
			return nil, fmt.Errorf("the cluster has the alarm %s, and takes no writes; see etcdctl alarm list",
				strings.Join(m.Alarms, " and "))
		}
	}
	databases, notices, err := g.rules.complete(members)
	if err != nil {
		return nil, err
	}
	if g.headroom, err = newHeadroom(databases, g.rules.Loads); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	g.end = cancel
	go g.timeWrites(ctx)
	return notices, nil
}

// StatedQuota is Rules.Quota.
func (g *Guard) StatedQuota() int64 { return g.rules.Quota }

// StatesBoth reports whether the rules have a quota and a size for a member that tells neither.
func (g *Guard) StatesBoth() bool { return g.rules.Quota > 0 && g.rules.DBSize > 0 }

// End follows the run's last write. It does nothing without a Begin that succeeded.
func (g *Guard) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.end != nil {
		g.end()
		g.end = nil
		g.rules.PriorRuns.grown += g.headroom.worstGrowth()
	}
}

// OnStop has halt called with the cause as soon as the load must stop. It must not block.
func (g *Guard) OnStop(halt func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.halt = halt
	if g.cause != nil {
		halt(g.cause)
	}
}

func (g *Guard) stop(cause error) {
	if g.cause != nil {
		return
	}
	g.cause = cause
	if g.halt != nil {
		g.halt(cause)
	}
}

// stopForHarm also keeps the command's later runs off the cluster.
func (g *Guard) stopForHarm(cause error) {
	if g.cause == nil {
		g.rules.PriorRuns.harm = cause
	}
	g.stop(cause)
}

func (g *Guard) sawAlarm(seen time.Time, alarms ...string) {
	if g.awaitsDisarm(seen) {
		return
	}
	g.stopForHarm(fmt.Errorf("the load was stopped, since the cluster raised the alarm %s; see etcdctl alarm list",
		strings.Join(alarms, " and ")))
}

// sawDistress takes a symptom, which ends a sentence.
func (g *Guard) sawDistress(symptom string) {
	if g.loading && !g.rules.Tolerant {
		g.stopForHarm(fmt.Errorf("the load was stopped to spare the cluster: %s; "+
			"send less, or look for the cause with etcdbench diagnose", symptom))
	}
}

// Admit must be asked before each put, with the sizes of its key and value and whether the key may
// be new, and done called when the put has ended. It never waits for room, since the wait would
// pass for etcd's latency. Once the load is stopped, it refuses everything.
func (g *Guard) Admit(key, value int, mayCreate bool) (done func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ended, err := g.admit(key, value, mayCreate)
	if err != nil {
		return nil, err
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		ended()
	}, nil
}

func (g *Guard) admit(key, value int, mayCreate bool) (ended func(), err error) {
	if g.headroom == nil {
		return nil, errNotBegun
	}
	if g.cause == nil {
		if ended, err = g.headroom.admit(key, value, mayCreate); err != nil {
			g.stop(err)
		}
	}
	return ended, g.cause
}

// SawStatus takes a member's answer to a request that was sent at asked.
func (g *Guard) SawStatus(member string, asked time.Time, status *history.Status) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(status.Alarms) > 0 {
		g.sawAlarm(asked, status.Alarms...)
	}
	if g.leaders.lostByStatus(member, status) {
		g.sawDistress(member + " lost its leader")
	}
	g.sawSize(member, reading{asked, status.DBSize, status.Revision})
}

// SawMetrics is SawStatus for a member that gives only its metrics.
func (g *Guard) SawMetrics(member string, asked time.Time, metrics *history.Metrics) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leaders.lostByMetrics(member, metrics) {
		g.sawDistress(member + " lost its leader")
	}
	if metrics.DBSize != nil {
		g.sawSize(member, reading{asked: asked, size: int64(*metrics.DBSize)})
	}
}

func (g *Guard) sawSize(member string, r reading) {
	if g.headroom != nil {
		g.headroom.observe(member, r)
	}
}
