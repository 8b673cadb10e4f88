package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdbench/etcdbench/history"
)

// Observe must see each record of the run, as it is made.
func (g *Guard) Observe(record history.Record) {
	switch r := record.(type) {
	case *history.Phase:
		g.mu.Lock()
		defer g.mu.Unlock()
		g.loading = r.Name == history.PhasePopulate || r.Name == history.PhaseLoad
	case *history.Call:
		if isWrite(r.Request) {
			g.sent(r)
		} else if r.Request.Compact != nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.maintenance.compactions[r.ID] = true
		}
	case *history.Fault:
		g.sawFault(r)
	case *history.Answer:
		g.answered(r)
	}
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

// isWrite reports whether a request may go through raft as a write.
func isWrite(r history.Request) bool {
	if r.Txn != nil {
		return slices.ContainsFunc(r.Txn.Then, isWrite) || slices.ContainsFunc(r.Txn.Else, isWrite)
	}
	return r.Put != nil || r.Delete != nil || r.Grant != nil || r.Revoke != nil
}

// soleWrite gives what a request of an API server's shape does if it succeeds, and whether it
// succeeds only on a key that exists.
func soleWrite(r history.Request) (write history.Request, exists bool) {
	if r.Txn == nil || len(r.Txn.Then) != 1 {
		return r, false
	}
	write = r.Txn.Then[0]
	return write, slices.ContainsFunc(r.Txn.If, func(c history.Compare) bool {
		same := write.Put != nil && write.Put.Key == c.Key || write.Delete != nil && write.Delete.Key == c.Key
		positive := c.Relation == history.Equal && c.Number > 0 || c.Relation == history.Greater && c.Number >= 0
		return same && positive && c.End == "" && c.Field == history.FieldModRevision
	})
}

var errMayNotCompact = errors.New("the load was stopped, since the cluster denied the user a compaction " +
	"that the scenario asks for; give a --user with the role root, or run without --allow-maintenance")

// maintenance follows what the run does to the whole cluster.
type maintenance struct {
	// compactions holds the calls that have no answer yet.
	compactions map[uint64]bool
	// planned counts the rounds of disarm, disarms holds those that are over, and disarmed is when
	// the last ended.
	planned  int64
	disarms  map[round]bool
	disarmed time.Time
}

type round struct {
	fault  string
	number int
}

// checkCompaction stops a run that would go on without the compactions that it counts on.
func (g *Guard) checkCompaction(answer *history.Answer) {
	// Releases differ in the words before these.
	if g.maintenance.compactions[answer.Call] && strings.HasSuffix(answer.Error, ": permission denied") {
		g.stopForHarm(errMayNotCompact)
	}
	delete(g.maintenance.compactions, answer.Call)
}

func (g *Guard) sawFault(f *history.Fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, clearsAlarms := g.rules.DisarmRounds[f.Name]
	if clearsAlarms && (f.Stage == history.FaultEnded || f.Stage == history.FaultFailed) {
		g.maintenance.disarms[round{f.Name, f.Round}] = true
		g.maintenance.disarmed = time.Now()
	}
}

// awaitsDisarm reports whether an alarm that was on at a time is left to a planned disarm.
// A member may go on showing one for a moment after that.
func (g *Guard) awaitsDisarm(seen time.Time) bool {
	return g.loading && int64(len(g.maintenance.disarms)) < g.maintenance.planned ||
		g.maintenance.planned > 0 && seen.Before(g.maintenance.disarmed.Add(settleTime))
}
