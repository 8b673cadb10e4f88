package checker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// value stands for the bytes of a value.
type value uint64

func valueOf(v history.Value) value {
	const odd = 0x9e3779b97f4a7c15
	return value(v.Hash + uint64(v.Size)*odd)
}

type form uint8

const (
	// absent is the form of version zero: a key that nothing has written.
	absent form = iota
	tombstone
	whole
	// partial has no value and no lease, as in a keys-only read.
	partial
)

// contents is what a key holds after one change. Where the replay cannot tell
// created and number, they are zero.
type contents struct {
	key      keyID
	form     form
	value    value
	created  int64
	modified int64
	number   int64
	lease    int64
}

func (c *contents) exists() bool { return c.form >= whole }

// admits reports whether shown is a true picture of c.
func (c *contents) admits(shown *contents) bool {
	switch {
	case c.exists() != shown.exists():
		return false
	case !c.exists():
		return shown.form == absent || *c == *shown
	case c.key != shown.key || c.modified != shown.modified:
		return false
	case c.number != 0 && (c.number != shown.number || c.created != shown.created):
		return false
	case shown.form == partial:
		// etcd 3.7 leaves the lease out of a keys-only read; earlier releases do not.
		return shown.value == 0 && (shown.lease == 0 || shown.lease == c.lease || c.form == partial)
	}
	return c.form == partial || c.value == shown.value && c.lease == shown.lease
}

// version is contents that etcd showed, or that the replay derived.
type version struct {
	contents
	// shownAt is the highest revision at which it was said to be current.
	shownAt int64
	// first and last are the earliest in time and the latest in revision to show it.
	first, last witness
	// seen is when first showed it.
	seen time.Duration
	// sibling is an earlier version that claims the same key and revision.
	sibling   versionID
	witnesses int32
	// current is set while the replay has it in its key, and doubted if a hidden change may have
	// replaced it. foretold is set if it has an entry in ledger.foretold.
	current, doubted, foretold bool
}

// attestation is a witness's word for a version.
type attestation struct {
	version versionID
	by      witness
}

type keyRevision struct {
	key      keyID
	revision int64
}

// witness is an answer (above zero) or a watch message (below zero).
type witness int64

func (id opID) witness() witness      { return witness(id) }
func (id messageID) witness() witness { return witness(-id) }

// arrival is when a witness spoke.
func (l *ledger) arrival(w witness) time.Duration {
	switch {
	case w > 0:
		return l.ops.at(opID(w)).end
	case w < 0:
		return l.messages.at(messageID(-w)).time
	}
	return never
}

// show notes that kv was shown as its key's state.
func (l *ledger) show(key keyID, kv *history.KeyValue, f form, s showing) versionID {
	id := l.intern(contents{
		key: key, form: f, value: valueOf(kv.Value),
		created: kv.CreateRevision, modified: kv.ModRevision, number: kv.Version, lease: kv.Lease,
	})
	v := l.versions.at(id)
	if v.modified <= l.settled.revision && v.modified > l.origin() {
		if confirms := v.doubted && s.at > v.shownAt; confirms || !v.current || v.witnesses == 0 {
			l.lateShowings = append(l.lateShowings, lateShowing{s, id, confirms})
		}
	}
	l.attest(id, s)
	return id
}

func (l *ledger) attest(id versionID, s showing) {
	v := l.versions.at(id)
	if v.foretold && l.foretold[attestation{id, s.by}] {
		delete(l.foretold, attestation{id, s.by})
	} else {
		v.witnesses = min(v.witnesses+1, math.MaxInt32-1)
	}
	if s.time < v.seen {
		v.first, v.seen = s.by, s.time
	}
	if s.at >= v.shownAt {
		v.shownAt, v.last = s.at, s.by
	}
}

// warm reads the versions that a list probably shows. In so short a loop the processor
// waits for many of them at once, where show would wait for one after another.
func (l *ledger) warm(kvs []history.KeyValue, keys []bucket) {
	for i := range kvs {
		v := l.versions.at(cmp.Or(l.index.first(kvs[i].ModRevision), *l.index.oldestOf(keys[i].id)))
		l.warmed += int32(v.key) + v.witnesses
	}
}

func (l *ledger) intern(c contents) versionID {
	head := l.versionsAt(c.key, c.modified)
	for id := head; id != 0; id = l.versions.at(id).sibling {
		if l.versions.at(id).contents == c {
			return id
		}
	}
	id := l.versions.reuse(&l.freeVersions, version{contents: c, shownAt: c.modified, seen: never})
	l.link(id, head)
	return id
}

// link makes a version the last of its siblings, after head.
func (l *ledger) link(id, head versionID) {
	v := l.versions.at(id)
	v.sibling = head
	switch first := l.index.slot(v.modified); {
	case first != nil && *first == head:
		*first = id
	case v.modified < l.index.base && *l.index.oldestOf(v.key) == head:
		*l.index.oldestOf(v.key) = id
	default:
		l.index.rest[keyRevision{v.key, v.modified}] = id
	}
}

// reindex builds the index anew, with pages from a revision on.
func (l *ledger) reindex(base int64) {
	for _, page := range l.index.pages {
		if page != nil {
			clear(page[:])
		}
	}
	clear(l.index.rest)
	l.index.base = base
	clear(l.index.oldest)
	for id, v := range l.versions.all() {
		if v.key != 0 {
			l.link(id, l.versionsAt(v.key, v.modified))
		}
	}
}

// versionIndex finds versions by key and revision. Most revisions change one key,
// and neighbours are looked up together, so pages are much faster than one big map.
type versionIndex struct {
	// pages holds the versions of the first key that was seen at each revision from
	// base on, oldest the first of each key's from before that, and rest all others.
	pages  []*[1 << pageBits]versionID
	oldest []versionID
	base   int64
	rest   map[keyRevision]versionID
}

const (
	pageBits = 7
	// pagedRevisions bounds the memory that one wild revision can take.
	pagedRevisions = 1 << 27
)

// slot returns a revision's place in the pages, or nil if it has none.
func (x *versionIndex) slot(revision int64) *versionID {
	place := uint64(revision - x.base)
	if place >= pagedRevisions {
		return nil
	}
	page := int(place >> pageBits)
	if page >= len(x.pages) {
		x.pages = slices.Grow(x.pages, page+1-len(x.pages))[:page+1]
	}
	if x.pages[page] == nil {
		x.pages[page] = new([1 << pageBits]versionID)
	}
	return &x.pages[page][place&(1<<pageBits-1)]
}

func (x *versionIndex) oldestOf(key keyID) *versionID {
	if int(key) >= len(x.oldest) {
		x.oldest = grown(x.oldest, key)
	}
	return &x.oldest[key]
}

// first returns what the pages hold for a revision, or zero.
func (x *versionIndex) first(revision int64) versionID {
	place := uint64(revision - x.base)
	if page := place >> pageBits; page < uint64(len(x.pages)) && x.pages[page] != nil {
		return x.pages[page][place&(1<<pageBits-1)]
	}
	return 0
}

// versionsAt returns the last of the siblings that claim a key and a revision, or zero.
func (l *ledger) versionsAt(key keyID, revision int64) versionID {
	id := l.index.first(revision)
	if revision < l.index.base {
		if id = *l.index.oldestOf(key); id == 0 || l.versions.at(id).modified == revision {
			return id
		}
		return l.index.rest[keyRevision{key, revision}]
	}
	if id == 0 && uint64(revision-l.index.base) < pagedRevisions || id != 0 && l.versions.at(id).key == key {
		return id
	}
	return l.index.rest[keyRevision{key, revision}]
}

// shown returns the version of a key at a revision that has the most witnesses,
// among those that pass a test, or zero. A whole one beats a partial one.
func (l *ledger) shown(key keyID, revision int64, test func(*version) bool) versionID {
	var best versionID
	for id := l.versionsAt(key, revision); id != 0; id = l.versions.at(id).sibling {
		if v := l.versions.at(id); v.witnesses > 0 && test(v) && (best == 0 || v.outweighs(l.versions.at(best))) {
			best = id
		}
	}
	return best
}

func (v *version) outweighs(other *version) bool {
	if (v.form == partial) != (other.form == partial) {
		return other.form == partial
	}
	return v.witnesses > other.witnesses
}

func isTombstone(v *version) bool { return v.form == tombstone }
