package checker

import (
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// An API server's etcd client sends a write again when etcd gives up on it, though the first
// attempt may be committed. The second then fails its compare, and the caller is told of a
// conflict, or that the object is missing. Such an answer still says that the object changed,
// but no longer that the call changed nothing.

// shortestResend is below the 25 ms, less a tenth, that a client with one endpoint waits
// before it sends again. One with several does not wait.
const shortestResend = 20 * time.Millisecond

// mayHaveResent reports whether a write or delete left its API server time for a second attempt.
func (l *apiLedger) mayHaveResent(c *apiCall) bool {
	return (c.puts() || c.verb == deleteVerb) && (l.senders.at(c.sender).member == "" || c.end-c.start >= shortestResend)
}

// outcomeOf reads the 409 of a pod's binding as unknown, even where it was recorded as a
// refusal: the API server gives it for every error of etcd's too.
func outcomeOf(c *apiCall, a *history.Answer) history.Outcome {
	if a.Outcome == history.Failed && c.verb == patchVerb && a.Response.Status == statusConflict {
		return history.Unknown
	}
	return a.Outcome
}

// mayRepeat reports whether a version can be the work of a write that is placed at another.
// The API server applies a patch anew to whatever its second attempt finds, and creates an
// object anew that has gone. Either takes another change in between.
func (c *apiChecker) mayRepeat(w *apiCall, v *objectVersion) bool {
	o := v.object
	if !c.mayHaveResent(w) || w.done && w.revision > 0 && v.revision > w.revision {
		return false
	}
	intervenes := func(other *apiCall) bool {
		return other != w && other.mayHaveActed() &&
			(w.outcome == open || other.start <= w.end) && (other.outcome == open || other.end >= w.start)
	}
	if w.verb == patchVerb {
		return slices.ContainsFunc(o.writes, intervenes) || slices.ContainsFunc(o.deletes, intervenes)
	}
	return o.mayCreate(w) && (o.event || slices.ContainsFunc(o.deletes, intervenes) || slices.ContainsFunc(c.sweeps, intervenes))
}
