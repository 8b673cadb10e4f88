package results

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// leastRecovery is how long errors that end may go on after a fault, and still be its doing.
// It is above etcd's own timeout for a request, which is 7s by default.
const leastRecovery = 10 * time.Second

// outsideFaults counts the measured operations that were under way during no round of a
// fault, for each second of the load in which they came due.
type outsideFaults struct {
	rounds  window
	origin  time.Duration
	seconds []struct{ due, errors int64 }
	// errorRate is nil until the traffic has been read, and if no operation counts.
	errorRate *float64
}

func newOutsideFaults(line *timeline) outsideFaults {
	var rounds []span
	for r := range line.rounds {
		rounds = append(rounds, span{r.start, r.end + 1})
	}
	return outsideFaults{rounds: newWindow(rounds...), origin: line.load.start}
}

func (o *outsideFaults) second(at time.Duration) int { return int(max(at-o.origin, 0) / time.Second) }

func (o *outsideFaults) add(op *history.Operation) {
	if o.rounds.overlaps(span{op.Due, op.Time + 1}) {
		return
	}
	i := o.second(op.Due)
	if missing := i + 1 - len(o.seconds); missing > 0 {
		o.seconds = append(o.seconds, make([]struct{ due, errors int64 }, missing)...)
	}
	o.seconds[i].due++
	if op.Ending != history.Completed {
		o.seconds[i].errors++
	}
}

// recoveryEnd gives the last second of the recovery from a round, whose members served again
// in the second served. Errors that go on from then without a break are part of it, if they
// end in time. Those that do not end may be anything's, and get only the round's own length.
func (o *outsideFaults) recoveryEnd(r *round, served int) int {
	limit := int(max(r.length(), leastRecovery) / time.Second)
	for i := served; i < len(o.seconds) && i <= served+limit; i++ {
		if o.seconds[i].due > 0 && o.seconds[i].errors == 0 {
			return max(i-1, served)
		}
	}
	return served + int(r.length()/time.Second)
}

// rateOutsideFaults leaves out the recovery from each round. That lasts at least until a
// write has succeeded and the round's members have caught up.
func (t *traffic) rateOutsideFaults() {
	o := &t.outsideFaults
	recovering := make([]bool, len(o.seconds))
	for r := range t.timeline.rounds {
		var took time.Duration
		for _, w := range append(t.timeline.catchUps(r), t.recovery(r)) {
			if w.seen {
				took = max(took, w.took)
			}
		}
		last := min(o.recoveryEnd(r, o.second(r.end+took)), len(o.seconds)-1)
		for i := o.second(r.end); i <= last; i++ {
			recovering[i] = true
		}
	}
	var due, errors int64
	for i, second := range o.seconds {
		if !recovering[i] {
			due += second.due
			errors += second.errors
		}
	}
	if due > 0 {
		o.errorRate = new(float64(errors) / float64(due))
	}
}

func (o *outsideFaults) report(m Metrics) {
	if o.errorRate != nil {
		m["error-rate.outside-faults"] = *o.errorRate
	}
}
