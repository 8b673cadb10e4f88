package checker

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"time"
)

// versionPast is what the judged calls said of a version.
type versionPast struct {
	// held and read come from gets, and listed and omitted from pages.
	held, read, listed, omitted mark
	// replaced and removed come from answers without a revision, and doubted from a 404 that
	// rests on its removal.
	replaced, removed, doubted mark
	rival                      time.Duration
}

func newVersionPast(revision int64, by witness) versionPast {
	unended := mark{revision: math.MaxInt64, time: never}
	return versionPast{
		held:    mark{revision: revision, by: by},
		omitted: unended, replaced: unended, removed: unended, doubted: unended, rival: never,
	}
}

// objectPast sums up the calls and versions of an object that have been forgotten.
type objectPast struct {
	unseen unseen
	// firstWrite is when the first write was sent. lastChange and lastRemoval are when the last
	// call was answered that may have changed it, and removed it.
	firstWrite, lastChange, lastRemoval time.Duration
	// Of the deletes, some may have removed it. The versions took so many marks and removals.
	deletes, removers, marks, removals int
}

func newObjectPast() objectPast {
	return objectPast{unseen: unseen{never, never, never}, firstWrite: never, lastChange: -1, lastRemoval: -1}
}

// forgottenFolder bounds the names of the forgotten objects in a folder, and their changes.
type forgottenFolder struct {
	first, last keyID
	revision    int64
}

// restart takes back all that the last cut worked out, but for what it made part of the past.
func (o *object) restart() {
	o.writes, o.deletes, o.removers = nil, nil, nil
	o.unseen, o.swept = o.past.unseen, false
	for _, v := range o.versions {
		v.held, v.read, v.rival = v.past.held, v.past.read, v.past.rival
		v.replaced, v.removed = v.past.omitted, v.past.omitted
		v.cause = 0
	}
}

func (v *objectVersion) discredit() {
	if v.writer != nil {
		v.writer.placed = nil
	}
	v.writer, v.origin = nil, someWrite
}

// lasting returns what a version's past becomes if the cut is made.
func (c *apiChecker) lasting(v *objectVersion) *versionPast {
	if c.learnt[v] == nil {
		c.learnt[v] = new(v.past)
	}
	return c.learnt[v]
}

// forget makes the cut.
func (c *apiChecker) forget() {
	for v, past := range c.learnt {
		v.past = *past
	}
	c.next.past = max(c.next.revision, 1) - 1
	sentSince := c.settleCalls()
	c.forgetMessages()
	c.next.past = max(c.next.past, c.past.past)
	c.past.cut = c.next
	c.past.known = slices.DeleteFunc(c.known.marks, func(m mark) bool {
		return m.revision < c.next.past || m.time > c.next.time
	})
	for _, o := range c.objects {
		c.forgetVersions(o)
		c.foldCalls(o, sentSince)
	}
	c.forgetObjects()
	c.forgetWitnesses(sentSince)
}

// settleCalls counts the ripe calls, and keeps the past that the others need. It returns the
// time since when those were sent.
func (c *apiChecker) settleCalls() (sentSince time.Duration) {
	for _, call := range c.withoutMajority {
		if call.ripe {
			c.past.cases.quorum++
		}
	}
	sentSince = c.next.time
	for _, call := range c.unjudged() {
		if !call.ripe {
			sentSince = min(sentSince, call.start)
			c.next.past = min(c.next.past, call.floor)
			if call.outcome == succeeded && (call.verb == listVerb || call.verb == directDelete) {
				c.next.past = min(c.next.past, max(call.at(), 1)-1)
			}
			continue
		}
		call.judged = true
		c.past.cases.addCall(call)
		if restores := c.etcd.hints.restores; len(restores) > 0 && call.wroteAbove(restores[0].Snapshot) {
			c.past.lost++
		}
		switch o := c.objects[call.key]; {
		case call.verb == listVerb:
			call.shown = nil
		case call.puts() && call.done:
			c.past.acknowledged = max(c.past.acknowledged, call.revision)
		case call.found() && !o.ours():
			o.foreign = true
		}
	}
	return sentSince
}

// forgetMessages keeps the past that the watches are still owed, and drops what they have passed.
func (c *apiChecker) forgetMessages() {
	c.watches = slices.DeleteFunc(c.watches, func(w *apiWatch) bool {
		w.begun = true
		if w.ended > c.next.time {
			c.next.past = min(c.next.past, w.awaits-1)
		}
		behind := true
		for _, id := range w.messages {
			m := c.messages.at(id)
			if behind = behind && m.time <= c.next.time && m.revision <= c.next.revision; behind {
				m.judged = true
				w.from = max(w.from, m.revision)
				c.past.cases.addMessage(m)
			} else if m.version != nil {
				c.next.past = min(c.next.past, max(m.revision, 1)-1)
			}
		}
		// The last judged revision stays, since deletions can share it.
		w.messages = slices.DeleteFunc(w.messages, func(id messageID) bool {
			m := c.messages.at(id)
			return m.judged && m.revision < w.from && w.from > w.first
		})
		if w.ended > c.next.time || w.complete >= c.next.revision || !behind {
			return false
		}
		keys := keyRange{w.key, w.until}
		c.past.covered[keys] = joinIntervals(append(c.past.covered[keys], interval{w.first, w.complete}))
		c.past.cases.watches++
		c.streams[w.id], w.messages = nil, nil
		return true
	})
}

// forgetVersions settles an object's versions, and drops those before the one at the cut's past.
func (c *apiChecker) forgetVersions(o *object) {
	slices.SortFunc(o.versions, byRevision)
	for _, v := range o.versions {
		if v.settled || v.revision > c.next.revision {
			continue
		}
		v.settled = true
		o.foreign = o.foreign || !o.ours()
		if v.origin == deletionMark {
			o.past.marks++
		}
	}
	n := slices.Index(o.versions, o.asOf(c.next.past))
	if n <= 0 {
		return
	}
	for _, v := range o.versions[:n] {
		c.past.cases.addVersion(v)
		if v.cause == removal {
			o.past.removals++
		}
		delete(c.shown, keyRevision{o.key, v.revision})
		v.prev, v.next = nil, nil
	}
	o.versions, o.trimmed = slices.Clone(o.versions[n:]), true
	o.versions[0].prev = nil
}

// foldCalls sums up the writes and deletes that can be behind none of the versions that remain,
// and overlap no call that has yet to be judged. An open one is never among them.
func (c *apiChecker) foldCalls(o *object, sentSince time.Duration) {
	over := func(call *apiCall) bool { return call.judged && call.settled() < sentSince }
	passed := func(call *apiCall) bool { return len(o.versions) > 0 && call.ceiling < o.versions[0].revision }
	values := map[value]bool{}
	for _, v := range o.versions {
		values[v.value] = true
	}
	for _, w := range o.writes {
		w.excused = w.start <= c.next.time && w.unseen()
		if !over(w) || w.mayHaveActed() && !passed(w) || values[w.value] || c.etcd.hints.values[w.value] {
			continue
		}
		w.folded = true
		o.past.firstWrite = min(o.past.firstWrite, w.start)
		if v := o.addUnseen(&o.past.unseen, w); v != nil {
			v.past.rival = min(v.past.rival, w.start)
		}
		if w.mayHaveActed() {
			o.past.lastChange = max(o.past.lastChange, w.end)
		}
	}
	for _, d := range o.deletes {
		if !over(d) || !passed(d) {
			continue
		}
		d.folded = true
		o.past.deletes++
		o.past.lastChange = max(o.past.lastChange, d.end)
		if d.mayHaveActed() {
			o.past.removers++
			o.past.lastRemoval = max(o.past.lastRemoval, d.end)
		}
	}
}

// goneBy returns the revision by which an object had gone, if no call can bring it back.
func (o *object) goneBy() int64 {
	pending := func(call *apiCall) bool { return !call.judged || call.outcome == open }
	switch {
	case len(o.versions) != 1 || slices.ContainsFunc(o.writes, pending) || slices.ContainsFunc(o.deletes, pending):
		return math.MaxInt64
	case o.versions[0].tombstone:
		return o.versions[0].revision
	}
	return o.versions[0].removed.revision
}

// forgetObjects drops those that have gone, once there are many. Only a hash of each name stays.
func (c *apiChecker) forgetObjects() {
	inUse := map[keyID]bool{}
	for _, call := range c.unjudged() {
		inUse[call.key] = true
		for _, v := range call.shown {
			inUse[v.object.key] = true
		}
	}
	for _, w := range c.watches {
		for _, id := range w.messages {
			if v := c.messages.at(id).version; v != nil {
				inUse[v.object.key] = true
			}
		}
	}
	var gone []*object
	for _, key := range c.byRank {
		if o := c.objects[key]; o != nil && !inUse[key] && o.goneBy() <= c.next.past {
			gone = append(gone, o)
		}
	}
	if len(gone) <= c.etcd.limits.dormant || c.etcd.hints.keepDormant {
		return
	}
	for _, o := range gone {
		name := c.name(o.key)
		c.past.names[maphash.String(nameSeed, name)] = struct{}{}
		if o.ours() {
			c.past.objects++
			c.past.cases.addVersion(o.versions[0])
			c.noteFolder(name[:strings.LastIndexByte(name, '/')+1], o)
		}
		for _, call := range slices.Concat(o.writes, o.deletes) {
			call.folded = true
		}
		delete(c.shown, keyRevision{o.key, o.versions[0].revision})
		delete(c.objects, o.key)
		o.writes, o.deletes = nil, nil
	}
}

func (c *apiChecker) noteFolder(name string, o *object) {
	f, known := c.past.folders[name]
	if !known || c.rank(o.key) < c.rank(f.first) {
		f.first = o.key
	}
	if !known || c.rank(o.key) > c.rank(f.last) {
		f.last = o.key
	}
	f.revision = max(f.revision, o.goneBy())
	c.past.folders[strings.Clone(name)] = f
}

// forgetWitnesses drops the calls, messages and keys that nothing refers to any longer.
func (c *apiChecker) forgetWitnesses(sentSince time.Duration) {
	witnesses, keys := map[witness]bool{}, make([]bool, c.keys.last+1)
	need := func(ids ...keyID) {
		for _, id := range ids {
			keys[max(id, 0)] = true
		}
	}
	for _, m := range c.past.known {
		witnesses[m.by] = true
	}
	for _, o := range c.objects {
		need(o.key)
		for _, v := range o.versions {
			p := &v.past
			for _, w := range [...]witness{
				v.first, v.source(), p.held.by, p.read.by, p.listed.by, p.omitted.by, p.replaced.by, p.removed.by,
			} {
				witnesses[w] = true
			}
		}
	}
	for _, w := range c.watches {
		need(w.key, w.until)
		for _, id := range w.messages {
			witnesses[id.witness()] = true
		}
	}
	for _, call := range c.calls.all() {
		if !call.folded && call.placed != nil {
			witnesses[call.placed.first] = true
		}
	}
	c.calls.keep(func(_ opID, call *apiCall) bool {
		isCause := call.verb > listVerb && !call.folded
		return isCause || !call.judged || call.end >= sentSince && call.end != never || witnesses[call.self]
	})
	c.messages.keep(func(id messageID, _ *apiMessage) bool { return witnesses[id.witness()] })
	for _, call := range c.calls.all() {
		need(call.key, call.until)
	}
	for _, m := range c.messages.all() {
		if m.version != nil {
			need(m.version.object.key)
		}
	}
	for r := range c.past.covered {
		need(r.key, r.end)
	}
	for _, f := range c.past.folders {
		need(f.first, f.last)
	}
	c.forgetKeys(keys)
}
