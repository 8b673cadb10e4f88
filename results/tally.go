package results

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// slowRefusal is the wait from which an error counts in latency though it is no
// timeout. Quicker ones would make a cluster that is down look fast.
const slowRefusal = time.Second

// leastWait is how far into a window an earlier operation must last to have tried it.
const leastWait = 100 * time.Millisecond

// tally adds up the traffic of one window.
type tally struct {
	// due and errors go by when an operation was due.
	due    count
	errors int64
	// waiting counts those that were due before the window, and waited on into it.
	waiting count
	// queued counts those that had to wait for others, and changed the writes that
	// changed a key.
	queued, changed int64
	// achieved and overdue count successes by when they came. Those after their
	// workload's end are overdue: they add to the cluster's rate, but not to the
	// workload's, which would then hide that it fell behind.
	achieved, overdue count
	// completed and failed together are the latency.
	completed, failed distribution

	calls, writes, conflicts int64
	service, watchLag        distribution
	statuses                 statusCounts
}

// count is a number of operations, and of the writes among them.
type count struct{ all, writes int64 }

func countOf(op *history.Operation) count {
	if op.Write {
		return count{1, 1}
	}
	return count{1, 0}
}

func (c *count) add(other count) {
	c.all += other.all
	c.writes += other.writes
}

// CountsInLatency says whether an operation's time counts in latency.
func CountsInLatency(op *history.Operation) bool {
	switch op.Ending {
	case history.Completed, history.TimedOut, history.Expired:
		return true
	case history.Refused:
		return op.Time-op.Due >= slowRefusal
	}
	return false
}

// add counts an operation as far as it lies in w. Its workload ran during active.
func (t *tally) add(op *history.Operation, w window, active span) {
	completed, success := op.Ending == history.Completed, countOf(op)
	if op.Unchanged {
		success.writes = 0
	}
	if completed && w.contains(op.Time) {
		if active.contains(op.Time) {
			t.achieved.add(success)
		} else {
			t.overdue.add(success)
		}
	}
	if !w.contains(op.Due) {
		if _, waited := w.enter(span{op.Due, op.Time - leastWait}); waited && op.Time-op.Due > leastWait {
			t.waiting.add(countOf(op))
		}
		return
	}
	t.due.add(countOf(op))
	if op.Queued {
		t.queued++
	}
	if completed {
		t.changed += success.writes
		t.completed.add(op.Time - op.Due)
		return
	}
	t.errors++
	if CountsInLatency(op) {
		t.failed.add(op.Time - op.Due)
	}
}

func (t *tally) merge(other *tally) {
	t.due.add(other.due)
	t.waiting.add(other.waiting)
	t.errors += other.errors
	t.queued += other.queued
	t.changed += other.changed
	t.achieved.add(other.achieved)
	t.overdue.add(other.overdue)
	t.completed.merge(&other.completed)
	t.failed.merge(&other.failed)
	t.calls += other.calls
	t.writes += other.writes
	t.conflicts += other.conflicts
	t.statuses.merge(&other.statuses)
	t.service.merge(&other.service)
	t.watchLag.merge(&other.watchLag)
}

func (t *tally) latency() *distribution {
	var all distribution
	all.merge(&t.completed)
	all.merge(&t.failed)
	return &all
}

// objective returns a quantile of latency with every error ranked as slower than
// any success. It reports false if the quantile falls among the errors.
func (t *tally) objective(perMille int64) (time.Duration, bool) {
	r := rankOf(perMille, t.due.all)
	if r == 0 || r > t.completed.count {
		return 0, false
	}
	return t.completed.at(r), true
}

// reportOperations sets the metrics that come from operations, which had the
// given time to come due.
func (t *tally) reportOperations(m Metrics, length time.Duration) {
	if seconds := length.Seconds(); seconds > 0 {
		m["offered"] = float64(t.due.all) / seconds
		m["throughput"] = float64(t.achieved.all) / seconds
		m["offered.writes"] = float64(t.due.writes) / seconds
		m["throughput.writes"] = float64(t.achieved.writes) / seconds
	}
	if t.due.all > 0 {
		m["errors"] = float64(t.errors)
		m["error-rate"] = float64(t.errors) / float64(t.due.all)
	}
	t.latency().report(m, "latency")
}

// reportCalls sets the metrics that come from requests.
func (t *tally) reportCalls(m Metrics, length time.Duration) {
	if length > 0 || t.calls > 0 {
		m["operations"] = float64(t.calls)
		m["writes"] = float64(t.writes)
		m["conflicts"] = float64(t.conflicts)
	}
	t.service.report(m, "service")
	t.watchLag.report(m, "watch-lag")
}
