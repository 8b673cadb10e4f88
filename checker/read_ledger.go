package checker

import (
	"math"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Calls, messages and their parts are numbered in the order of the history, and so have the same
// IDs in every pass. The IDs of keys, versions and changes are used again.
type (
	opID      int64
	stepID    int64
	resultID  int64
	itemID    int64
	messageID int64
	eventID   int64
	keyID     int32
	versionID int32
	changeID  int32
)

// never is the end of a call that got no answer.
const never = time.Duration(math.MaxInt64)

// ledger is what has been read of an epoch and not yet forgotten: flat tables, in which each key
// and each version of a key is stored once.
type ledger struct {
	hints  *hints
	limits limits
	// settled is the last cut. records counts what has been read, and latest is its last time.
	settled cut
	records int
	latest  time.Duration
	// lateShowings have been read since the last cut, and reach behind it.
	lateShowings []lateShowing
	// foretold holds the showings that the hints have brought forward.
	foretold map[attestation]bool

	cluster *history.Cluster
	epoch   history.Epoch
	epochs  int
	// restore is nil in the first epoch. The calls up to carried were sent before it.
	restore   *history.Restore
	carried   opID
	inherited restoredState
	// heirs are the later epochs that start from a snapshot which the replay has yet to take.
	heirs []*ledger
	// done is false for a history that was cut off.
	done, aborted bool
	// closingAt is the start of the closing phase, or never.
	closingAt time.Duration
	// closingBegun is set by its first call.
	closingBegun bool
	// served is set once a read or write has succeeded, and servedLoad once one of a workload's has.
	served, servedLoad bool

	ops     window[opID, op]
	steps   window[stepID, step]
	results window[resultID, result]
	items   window[itemID, versionID]
	senders names[sender]
	errors  names[string]
	// options holds the ranges that sort or filter.
	options map[stepID]history.Range
	// malformed lists the answers whose shape does not fit their request, and
	// torn those whose parts disagree about the revision.
	malformed, torn []opID
	// hollow lists the answers that deleted nothing, though their compares found the key.
	hollow []opID
	// claimed holds the revision that a write gave, where it was seen at another.
	claimed map[opID]int64

	keyspace
	versions table[versionID, version]
	index    versionIndex
	// freeVersions are the IDs of forgotten ones.
	freeVersions []versionID
	// warmed means nothing. It keeps the compiler from dropping the reads of warm.
	warmed int32

	watchLog
	leases map[int64]*lease
	// leaseKeys holds the keys in the answers to time-to-live calls, sorted.
	leaseKeys   map[opID][]keyID
	terms       terms
	compactions []opID
	hashes      []memberHash
	outages     []outage
	rosters     rosters
	// damage is shared by all epochs.
	damage *damageLog
	lives  map[string]history.MemberChange
	// unlisted is set if the cluster has members that it does not list.
	unlisted bool
}

// loaded measures how much has been read.
func (l *ledger) loaded() int64 {
	return int64(l.ops.last()) + int64(l.items.last()) + int64(l.messages.last()) + int64(l.events.last())
}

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
	// revision is that of the answer's header, where that says anything of time.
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
	// suspected is set once the replay has reckoned with it as an open call.
	suspected bool
	// seen is set once something has shown its write at the revision in its answer.
	seen bool
	// pins is set if it has a range at a given revision.
	pins bool
	// ahead is set if it was read with its answer before the pass, and fresh from its answer
	// until the next cut.
	ahead, fresh bool
	// These say what has been done with it: its leases noted, its answer dated, the properties
	// applied, now or ever. unsearched is set while porcupine has yet to see it.
	noted, dated, judged, counted, unsearched bool
}

// ordered reports whether the answer places the call among the revisions.
func (o *op) ordered() bool { return o.keyValue && o.outcome == succeeded }
