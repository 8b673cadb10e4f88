package checker

import (
	"math"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

type (
	opID      int32
	stepID    int32
	resultID  int32
	itemID    int32
	keyID     int32
	versionID int32
	messageID int32
	eventID   int32
	changeID  int32
)

// never is the end of a call that got no answer.
const never = time.Duration(math.MaxInt64)

// ledger is a history in a form that a million calls fit in: flat tables with no
// pointers, in which each key and each version of a key is stored once.
type ledger struct {
	cluster *history.Cluster
	epoch   history.Epoch
	epochs  int
	// done is false for a history that was cut off.
	done, aborted bool

	ops     table[opID, op]
	steps   table[stepID, step]
	results table[resultID, result]
	items   table[itemID, versionID]
	senders names[sender]
	errors  names[string]
	// options holds the ranges that sort or filter.
	options map[stepID]history.Range
	// malformed lists the answers whose shape does not fit their request, and
	// torn those whose parts disagree about the revision.
	malformed, torn []opID
	// claimed holds the revision that a write gave, where it was seen at another.
	claimed map[opID]int64

	keyspace
	versions table[versionID, version]
	// versionAt finds the last of the versions that share a key and a revision.
	versionAt map[keyRevision]versionID

	watchLog
	leases map[int64]*lease
	// leased holds the keys that any call asks to attach to a lease.
	leased      rankSet
	compactions []opID
	hashes      []memberHash
	outages     []outage
}

func (l *ledger) calls() int { return int(l.ops.last) }

type sender struct {
	client, member string
	purpose        history.Purpose
}

func (l *ledger) member(o *op) string { return l.senders.at(o.sender).member }

func (l *ledger) closing(o *op) bool {
	return l.senders.at(o.sender).purpose == history.PurposeClosing
}

type outcome uint8

const (
	// open is a call that may have taken effect, or may at any later time.
	open outcome = iota
	succeeded
	refused
)

// op is a call with its answer.
type op struct {
	call       uint64
	start, end time.Duration
	// revision is that of the answer's header.
	revision      int64
	root          stepID
	sender, error int32
	outcome       outcome
	// keyValue is set for a range, put, delete or transaction. Other calls may
	// fill their header at any time, so it says nothing about their order.
	keyValue bool
	// wrote is set if the answer says that the call made a revision.
	wrote        bool
	serializable bool
	// early is set if the answer names a revision that did not yet exist.
	early bool
	// credited is set once an open call is known to have taken effect.
	credited bool
}

// ordered reports whether the answer places the call among the revisions.
func (o *op) ordered() bool { return o.keyValue && o.outcome == succeeded }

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
	// Most of what is shown is a key's newest version or the one before it.
	k := l.keys.at(c.key)
	for _, id := range k.recent {
		if l.versions.at(id).contents == c {
			return id
		}
	}
	where := keyRevision{c.key, c.modified}
	head := l.versionAt[where]
	for id := head; id != 0; id = l.versions.at(id).sibling {
		if l.versions.at(id).contents == c {
			return id
		}
	}
	id := l.versions.add(version{contents: c, shownAt: c.modified, sibling: head})
	l.versionAt[where] = id
	k.recent = [2]versionID{id, k.recent[0]}
	return id
}

// shown returns the version of a key at a revision that has the most witnesses,
// among those that pass a test, or zero. A whole one beats a partial one.
func (l *ledger) shown(key keyID, revision int64, test func(*version) bool) versionID {
	var best versionID
	for id := l.versionAt[keyRevision{key, revision}]; id != 0; id = l.versions.at(id).sibling {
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
