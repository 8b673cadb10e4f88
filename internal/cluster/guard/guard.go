// Package guard ends the load of a run before it harms a cluster that the run did not make:
// before a database nears its quota, at the first alarm that no planned disarm will end, and
// when the cluster plainly suffers.
//
// A Guard asks the cluster nothing. The run shows it the members' samples and its own calls.
package guard

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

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
	// Disarms counts the rounds of disarm that the run plans and may do. An alarm that comes
	// during the load waits for them.
	Disarms int64
	// DisarmRounds has the planned rounds of each fault that clears alarms, by its name, if the
	// run may do them. An alarm that comes during the load waits for them.
	DisarmRounds map[string]int64
	// Earlier is shared by the runs that one command makes on the cluster. It may be nil.
	Earlier *Earlier
}

// Earlier is what the runs of one command, which follow one another, pass on to the next.
type Earlier struct {
	// grown is the most that they have added to the database since Rules.DBSize was true.
	grown int64
	harm  error
}

// Harm says why no further run should load the cluster, or is nil.
func (e *Earlier) Harm() error { return e.harm }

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
	if rules.Earlier == nil {
		rules.Earlier = new(Earlier)
	}
	for _, rounds := range rules.DisarmRounds {
		rules.Disarms += rounds
	}
	return &Guard{
		rules: rules, writes: newWriteTimer(), leaders: leaderTracker{},
		apiPuts: map[uint64]func(){}, deletes: map[uint64]int{},
		maintenance: maintenance{compactions: map[uint64]bool{}, disarms: map[round]bool{}},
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
		g.rules.Earlier.grown += g.headroom.worstGrowth()
	}
}

// OnStop has halt called with the cause as soon as the load must stop. It must not block.
func (g *Guard) OnStop(halt func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.halt = halt; g.cause != nil {
		halt(g.cause)
	}
}

func (g *Guard) stop(cause error) {
	if g.cause != nil {
		return
	}
	if g.cause = cause; g.halt != nil {
		g.halt(cause)
	}
}

// stopForHarm also keeps the command's later runs off the cluster.
func (g *Guard) stopForHarm(cause error) {
	if g.cause == nil {
		g.rules.Earlier.harm = cause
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

// Observe must see each record of the run, as it is made.
func (g *Guard) Observe(record history.Record) {
	switch r := record.(type) {
	case *history.Phase:
		g.entered(r.Name)
	case *history.Call:
		if isWrite(r.Request) {
			g.sent(r)
		} else if r.Request.Compact != nil {
			g.sentCompaction(r.ID)
		}
	case *history.Fault:
		g.sawFault(r)
	case *history.Answer:
		g.answered(r)
	}
}

func (g *Guard) entered(phase history.PhaseName) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.loading = phase == history.PhasePopulate || phase == history.PhaseLoad
}

func (g *Guard) sent(call *history.Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writes.sent(call.ID)
	write, exists := soleWrite(call.Request)
	// A real API server may answer a delete before the key is gone.
	if write.Delete != nil && exists && !call.API {
		g.deletes[call.ID] = len(write.Delete.Key)
	}
	// What goes through a real API server asks nobody first. The margin below the quota takes
	// the few calls that are sent while the load stops.
	if call.API && write.Put != nil {
		if ended, err := g.admit(len(write.Put.Key), int(write.Put.Value.Size), !exists); err == nil {
			g.apiPuts[call.ID] = ended
		}
	}
}

func (g *Guard) answered(answer *history.Answer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writes.answered(answer.Call)
	g.checkCompaction(answer)
	if ended := g.apiPuts[answer.Call]; ended != nil {
		delete(g.apiPuts, answer.Call)
		ended()
	}
	if key, isDelete := g.deletes[answer.Call]; isDelete && answer.Response.Succeeded && g.headroom != nil {
		g.headroom.removed(key)
	}
	delete(g.deletes, answer.Call)
	// A real API server wraps etcd's message in its own.
	says := func(err error) bool { return strings.Contains(answer.Error, err.Error()) }
	switch {
	case answer.Error == "":
	case says(rpctypes.ErrNoSpace):
		g.sawAlarm(time.Now(), "NOSPACE")
	case says(rpctypes.ErrCorrupt):
		g.sawAlarm(time.Now(), "CORRUPT")
	case says(rpctypes.ErrNoLeader), says(rpctypes.ErrLeaderChanged), says(rpctypes.ErrTimeoutDueToLeaderFail):
		g.sawDistress(fmt.Sprintf("it lost its leader, and answered %q", answer.Error))
	}
}

func (g *Guard) timeWrites(ctx context.Context) {
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-second.C:
		}
		g.mu.Lock()
		if g.writes.endSecond() >= slowSeconds {
			g.sawDistress(fmt.Sprintf("most writes took over %v for %ds", slowWrite, slowSeconds))
		}
		g.mu.Unlock()
	}
}
