package checker

import (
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
	// sibling is an earlier version that claims the same key and revision.
	sibling   versionID
	witnesses int32
}

type keyRevision struct {
	key      keyID
	revision int64
}

// witness is an answer (above zero) or a watch message (below zero).
type witness int32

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

// show notes that by showed kv as the key's state at a revision.
func (l *ledger) show(kv *history.KeyValue, f form, at int64, by witness) versionID {
	id := l.intern(contents{
		key: l.keyID(kv.Key), form: f, value: valueOf(kv.Value),
		created: kv.CreateRevision, modified: kv.ModRevision, number: kv.Version, lease: kv.Lease,
	})
	v := l.versions.at(id)
	if v.witnesses++; v.first == 0 {
		v.first = by
	}
	if at >= v.shownAt {
		v.shownAt, v.last = at, by
	}
	return id
}

func (l *ledger) intern(c contents) versionID {
	head := l.versionsAt(c.key, c.modified)
	for id := head; id != 0; id = l.versions.at(id).sibling {
		if l.versions.at(id).contents == c {
			return id
		}
	}
	id := l.versions.add(version{contents: c, shownAt: c.modified, sibling: head})
	if first := l.index.slot(c.modified); *first == head {
		*first = id
	} else {
		l.index.rest[keyRevision{c.key, c.modified}] = id
	}
	return id
}

// versionIndex finds versions by key and revision. Most revisions change one key,
// and neighbours are looked up together, so pages are much faster than one big map.
type versionIndex struct {
	// pages holds the versions of the first key that was seen at each revision.
	pages map[int64]*[1 << pageBits]versionID
	rest  map[keyRevision]versionID
}

const pageBits = 5

func (x *versionIndex) slot(revision int64) *versionID {
	page := x.pages[revision>>pageBits]
	if page == nil {
		page = new([1 << pageBits]versionID)
		x.pages[revision>>pageBits] = page
	}
	return &page[revision&(1<<pageBits-1)]
}

// versionsAt returns the last of the siblings that claim a key and a revision, or zero.
func (l *ledger) versionsAt(key keyID, revision int64) versionID {
	if id := *l.index.slot(revision); id == 0 || l.versions.at(id).key == key {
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
