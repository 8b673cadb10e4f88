package checker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// patience is how long a member must be seen behind the closing revision before it
// counts as staying there.
const patience = 5 * time.Second

// memberHash is a member's hash of its store between two revisions.
type memberHash struct {
	op                  opID
	revision, compacted int64
	hash                uint32
}

// convergence compares the members' hashes, and checks that each one that answers
// gets to the closing revision.
func convergence(c *checker) PropertyReport {
	compared := c.compareHashes()
	behind := c.findLaggards()
	listed := c.closingLists()
	var silent []string
	members := c.membersAfter(len(c.rosters))
	for _, m := range members {
		if listed[m.Name] == 0 && !compared[m.Name] {
			silent = append(silent, m.Name)
		}
	}
	note := prefixed("; nothing to compare from ", strings.Join(silent, ", "))
	switch {
	case len(behind) > 0 && c.done:
		return PropertyReport{Verdict: Unknown, Cases: len(compared),
			Detail: "the run ended before " + strings.Join(behind, ", ") + " had time to reach the closing revision"}
	case len(compared) > 0:
		return examined(len(compared), "members, by their hashes"+note, "")
	case len(listed) > 1:
		return examined(len(listed), "members, by their closing lists, since no two hashes cover the same revisions"+note, "")
	case len(members) == 1:
		return examined(0, "", "the cluster has one member")
	case !c.done:
		return examined(0, "", "the history was cut off")
	}
	return examined(0, "", "fewer than two members answered in the closing phase")
}

// compareHashes returns the members that have a hash which another's can be set against.
func (c *checker) compareHashes() map[string]bool {
	compared := map[string]bool{}
	firsts := map[interval]memberHash{}
	for _, h := range c.hashes {
		revisions := interval{max(h.compacted, 0), h.revision}
		first, ok := firsts[revisions]
		if !ok {
			firsts[revisions] = h
			continue
		}
		if h.hash != first.hash && h.compacted > 0 && c.emptyAt(h.revision) {
			continue
		}
		a, b := c.member(c.ops.at(first.op)), c.member(c.ops.at(h.op))
		if a != b {
			compared[a], compared[b] = true, true
		}
		if h.hash != first.hash && h.compacted == first.compacted {
			c.raise(diverged, func() proof {
				return proofOf(fmt.Sprintf("Members %s and %s have different hashes at revision %d.", a, b, h.revision),
					first.op.witness(), h.op.witness())
			})
		}
	}
	return compared
}

// emptyAt reports whether the store can have held no key at a revision. etcd's hash of
// such a store includes whatever the member has yet to remove for its last compaction.
func (c *checker) emptyAt(revision int64) bool {
	for key := range c.keys.all() {
		if v := c.versions.at(c.lastChange(key, revision).after); v.exists() && (v.shownAt >= revision || !c.vague.has(c.rank(key))) {
			return false
		}
	}
	return c.cluster.Preload == nil
}

// findLaggards reports the members that kept answering that the closing revision
// lies in their future, and returns those that were not asked for long enough.
func (c *checker) findLaggards() []string {
	type streak struct{ first, last opID }
	streaks := map[string]streak{}
	for id, o := range c.ops.all() {
		s := c.steps.at(o.root)
		if !s.pinned() && s.kind != hashStep || !c.closing(o) {
			continue
		}
		switch member := c.member(o); {
		case o.outcome == succeeded:
			delete(streaks, member)
		case c.failedWith(o, errFuture) && streaks[member].first == 0:
			streaks[member] = streak{id, id}
		case c.failedWith(o, errFuture):
			streaks[member] = streak{streaks[member].first, id}
		}
	}
	var undecided []string
	for _, member := range slices.Sorted(maps.Keys(streaks)) {
		s := streaks[member]
		waited := c.ops.at(s.last).start - c.ops.at(s.first).end
		if waited < patience || !c.done || c.aborted {
			undecided = append(undecided, member)
			continue
		}
		revision := c.steps.at(c.ops.at(s.last).root).number
		known := c.proved(revision).by
		c.raise(diverged, func() proof {
			return proofOf(fmt.Sprintf("Member %s was still below revision %d after %s on a healthy cluster.", member, revision, seconds(waited)),
				known, s.first.witness(), s.last.witness())
		}, s.last.cause(), cause{by: known})
	}
	return undecided
}
