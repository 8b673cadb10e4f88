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
	// restore and from are nil in the first epoch. snapshots are those that later
	// epochs start from.
	restore   *history.Restore
	from      *snapshot
	inherited heritage
	snapshots []*snapshot
	// done is false for a history that was cut off.
	done, aborted bool
	// closingAt is the start of the closing phase, or never.
	closingAt time.Duration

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
	// hollow lists the answers that deleted nothing, though their compares found the key.
	hollow []opID
	// claimed holds the revision that a write gave, where it was seen at another.
	claimed map[opID]int64

	keyspace
	versions table[versionID, version]
	index    versionIndex
	// warmed means nothing. It keeps the compiler from dropping the reads of warm.
	warmed int32

	watchLog
	leases map[int64]*lease
	// leaseKeys holds the keys in the answers to time-to-live calls, sorted.
	leaseKeys map[opID][]keyID
	terms     terms
	// leased holds the keys that any call asks to attach to a lease.
	leased      rankSet
	compactions []opID
	hashes      []memberHash
	outages     []outage
	rosters     rosters
	// leaseHeaders holds the grants and revokes, at the revisions in their answers.
	leaseHeaders []placed
	// damage is shared by all epochs.
	damage *damageLog
	lives  map[string]history.MemberChange
	// unlisted is set if the cluster has members that it does not list.
	unlisted bool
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
