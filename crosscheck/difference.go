package crosscheck

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// comparison is a mutated history with both judgements.
type comparison struct {
	*mutant
	mutation     string
	original     *trial
	ours, theirs judgement
}

// difference is a reason why the judges may disagree with neither being wrong.
//
// A rule finds its reason in the history, or shows that the validator changes its
// mind once that one reason is taken away. It never takes the checker's word. A wrong
// verdict of the checker's gets no rule: it fails the test until it is put right.
type difference struct {
	name string
	// rejected says whether it is the checker that rejects.
	rejected bool
	fits     func(*comparison) bool
}

var differences = []difference{
	{"field that the validator drops", true, droppedField},
	{"time of a watch message", true, func(c *comparison) bool { return c.rejectedWith(timedWatches) }},
	{"start of a watch from now", true, func(c *comparison) bool { return c.rejectedWith(knownStarts) }},
	{"previous value left out", true, previousLeftOut},
	{"watch ended for no compaction", true, watchEndedUnjustly},
	{"read refused for no compaction", true, readRefusedUnjustly},
	{"live lease not found", true, leaseDeniedUnjustly},
	{"put on an ended lease", true, func(c *comparison) bool { return c.rejectedWith(leasedPutsWrite) }},
	{"revoke before its grant", true, revokedBeforeGrant},
	{"refused revoke in the raft log", true, refusedRevokeSeen},

	{"header of a lease reply", false, func(c *comparison) bool { return accepts(withoutLeaseHeaders(c.input())) }},
	{"order in the raft log", false, legalWithOtherLog},
	{"order within a revision", false, swappedWithinRevision},
}

// explains reports whether a difference accounts for a disagreement.
func (d difference) explains(c *comparison) bool {
	ours, theirs := checker.OK, checker.Violated
	if d.rejected {
		ours, theirs = theirs, ours
	}
	return c.ours.verdict == ours && c.theirs.verdict == theirs && d.fits(c)
}

// brokeOnly reports whether the checker objects to one property and no other.
func (c *comparison) brokeOnly(p checker.Property) bool {
	return slices.Equal(c.ours.broken, []checker.Property{p})
}

// The validator's form has no place for these fields, so it never saw the mutation.
func droppedField(c *comparison) bool {
	return slices.Contains([]string{"list/more", "value/create-revision", "value/lease", "watch/version"}, c.mutation) &&
		reflect.DeepEqual(c.input(), c.original.input())
}

// compactionSent reports whether a compaction to a revision or beyond, which was not
// refused, had been sent by a time.
func (t *trial) compactionSent(revision int64, by time.Duration) bool {
	return slices.ContainsFunc(t.calls, func(c *call) bool {
		return c.request.Compact != nil && c.request.Compact.Revision >= revision && c.outcome != history.Failed && c.start <= by
	})
}

func (t *trial) anyMessage(fits func(*watch, *history.WatchAnswer) bool) bool {
	return slices.ContainsFunc(t.watches, func(w *watch) bool {
		return slices.ContainsFunc(w.answers, func(a history.WatchAnswer) bool { return fits(w, &a) })
	})
}

// The validator lets any event lack its previous value. Only a compaction excuses that.
func previousLeftOut(c *comparison) bool {
	return c.brokeOnly(checker.Watch) && c.anyMessage(func(w *watch, a *history.WatchAnswer) bool {
		return w.request.PrevKV && slices.ContainsFunc(a.Events, func(e history.Event) bool {
			return e.Prev == nil && e.KV.Version != 1 && !c.compactionSent(e.KV.ModRevision, a.Time)
		})
	})
}

// The validator does not look at why a watch ended.
func watchEndedUnjustly(c *comparison) bool {
	return c.brokeOnly(checker.Watch) && c.anyMessage(func(_ *watch, a *history.WatchAnswer) bool {
		return a.Canceled && !c.compactionSent(a.CompactRevision, a.Time)
	})
}

// The validator ignores every read that ended with an error.
func readRefusedUnjustly(c *comparison) bool {
	return slices.Contains(c.ours.broken, checker.SnapshotRead) && slices.ContainsFunc(c.calls, func(read *call) bool {
		return pinned(read) && read.error == errCompacted && !c.compactionSent(read.request.Range.Revision+1, read.end)
	})
}

// The validator has no model of this refusal. The lease was granted before the refused
// call was sent, and nothing that can have revoked it was sent before the answer.
func leaseDeniedUnjustly(c *comparison) bool {
	return c.brokeOnly(checker.Lease) && slices.ContainsFunc(c.calls, func(denied *call) bool {
		lease := denied.lease()
		return denied.error == errNoLease &&
			slices.ContainsFunc(c.calls, func(grant *call) bool { return grant.response.Lease == lease && grant.end < denied.start }) &&
			!slices.ContainsFunc(c.calls, func(revoke *call) bool {
				return revoke.request.Revoke != nil && revoke.lease() == lease && revoke.outcome != history.Failed && revoke.start <= denied.end
			})
	})
}

// The validator's model acknowledges the revoke of a lease that does not exist.
func revokedBeforeGrant(c *comparison) bool {
	return c.brokeOnly(checker.Lease) && slices.ContainsFunc(c.calls, func(revoke *call) bool {
		return revoke.request.Revoke != nil && revoke.succeeded() && slices.ContainsFunc(c.calls, func(grant *call) bool {
			return grant.response.Lease == revoke.lease() && revoke.end < grant.start
		})
	})
}

// The validator takes a watch's events from the raft log, whatever the client was
// told. Here a watch shows a key of the lease deleted, every revoke of that lease was
// refused, and no other call can have deleted the key at that revision.
func refusedRevokeSeen(c *comparison) bool {
	if c.mutation != "outcome/revoke-refused" {
		return false
	}
	lease := c.call.lease()
	unaccounted := func(e history.Event) bool {
		return e.Delete && c.states[e.KV.ModRevision-1][e.KV.Key].Lease == lease && !slices.ContainsFunc(c.calls, func(other *call) bool {
			r := other.intent()
			mayHaveRun := other.outcome == history.Unknown || other.response.Revision == e.KV.ModRevision
			return r.Revoke != nil && r.Revoke.Lease == lease && other.outcome != history.Failed ||
				r.Delete != nil && r.Delete.Key == e.KV.Key && mayHaveRun
		})
	}
	return c.anyMessage(func(_ *watch, a *history.WatchAnswer) bool { return slices.ContainsFunc(a.Events, unaccounted) })
}

// Clients cannot see the raft log. The history is legal, since the validator accepts it
// with another: one call (the mutated one, a compaction, or one of unknown outcome) is at
// another place in the log or not in it.
func legalWithOtherLog(c *comparison) bool {
	log := slices.DeleteFunc(slices.Clone(c.log), func(entry *call) bool {
		return entry == c.call && entry.outcome == history.Failed && entry.error == errBusy
	})
	other := *c.trial
	return slices.ContainsFunc(c.calls, func(moved *call) bool {
		if moved.request.Range != nil || moved != c.call && moved.outcome != history.Unknown && moved.request.Compact == nil {
			return false
		}
		rest := slices.DeleteFunc(slices.Clone(log), func(entry *call) bool { return entry == moved })
		for place := range len(rest) + 1 {
			if other.log = slices.Insert(slices.Clone(rest), place, moved); accepts(other.input()) {
				return true
			}
		}
		other.log = rest
		return !moved.succeeded() && accepts(other.input())
	})
}

// The validator wants the deletes of one revoke in the order of their keys. etcd's
// watch guarantee orders events by revision only.
func swappedWithinRevision(c *comparison) bool {
	if c.mutation != "watch/swap" {
		return false
	}
	return slices.IsSortedFunc(c.watch.answers[c.answer].Events, func(a, b history.Event) int {
		return cmp.Compare(a.KV.ModRevision, b.KV.ModRevision)
	})
}
