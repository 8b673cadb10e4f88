package guard

import (
	"errors"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

var errMayNotCompact = errors.New("the load was stopped, since the cluster denied the user a compaction " +
	"that the scenario asks for; give a --user with the role root, or run without --allow-maintenance")

// maintenance follows what the run does to the whole cluster.
type maintenance struct {
	// compactions holds the calls that have no answer yet.
	compactions map[uint64]bool
	// disarms holds the rounds of disarm that are over, and disarmed when the last ended.
	disarms  map[round]bool
	disarmed time.Time
}

type round struct {
	fault  string
	number int
}

func (g *Guard) sentCompaction(call uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.maintenance.compactions[call] = true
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
	_, planned := g.rules.DisarmRounds[f.Name]
	if (planned || g.rules.DisarmRounds == nil && f.Type == "disarm") && (f.Stage == history.FaultEnded || f.Stage == history.FaultFailed) {
		g.maintenance.disarms[round{f.Name, f.Round}] = true
		g.maintenance.disarmed = time.Now()
	}
}

// awaitsDisarm reports whether an alarm that was on at a time is left to a planned disarm.
// A member may go on showing one for a moment after that.
func (g *Guard) awaitsDisarm(seen time.Time) bool {
	return g.loading && int64(len(g.maintenance.disarms)) < g.rules.Disarms ||
		g.rules.Disarms > 0 && seen.Before(g.maintenance.disarmed.Add(settleTime))
}
