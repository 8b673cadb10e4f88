package traffic

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// Signals is what the findings need of the traffic.
type Signals struct {
	// Quickest holds, for each member and second, the quickest small request that
	// needed a quorum. No queue and no stall slows every one of them, but distance does.
	Quickest quickest
	// Oversized and RefusedForSpace count refusals, the first for each workload.
	Oversized       map[string]oversize
	RefusedForSpace int64
	// LateDrop is how late the harness came to an operation that it dropped at once.
	LateDrop time.Duration
	Storage  storage
	Backlog  watchBacklog
	Demand   demand
	// compactions holds each member's last count of them, and is nil without real API
	// servers. interval is theirs.
	compactions map[string]float64
	interval    time.Duration
}

func newSignals(line *timeline.Timeline) Signals {
	return Signals{
		Quickest: quickest{byMember: map[string]*[]time.Duration{}}, Oversized: map[string]oversize{},
		Demand:  newDemand(line),
		Backlog: watchBacklog{Events: map[string]int64{}, Worst: map[Watchers]map[time.Duration]time.Duration{}},
	}
}

// quickest has a time for each member and second of the history's clock, which is zero if there is none.
type quickest struct {
	byMember map[string]*[]time.Duration
	members  nameCache[[]time.Duration]
}

func (q *quickest) add(member string, sent, took time.Duration) {
	seconds, i := q.members.add(q.byMember, member), int(max(sent, 0)/time.Second)
	if missing := i + 1 - len(*seconds); missing > 0 {
		*seconds = append(*seconds, make([]time.Duration, missing)...)
	}
	if least := &(*seconds)[i]; *least == 0 || took < *least {
		*least = max(took, 1)
	}
}

// All yields those that there are, in the order of members and then of time.
func (q *quickest) All(yield func(MemberSecond, time.Duration) bool) {
	for _, member := range slices.Sorted(maps.Keys(q.byMember)) {
		for i, took := range *q.byMember[member] {
			if took != 0 && !yield(MemberSecond{member, time.Duration(i) * time.Second}, took) {
				return
			}
		}
	}
}

// MemberSecond is one second of the requests through a member.
type MemberSecond struct {
	Member string
	Start  time.Duration
}

type oversize struct {
	Count, Largest int64
	Message        string
}

type keySize struct {
	key  string
	size int64
}

// smallRequest is the size up to which a request's own bytes take no time to speak of.
const smallRequest = 128 << 10

// arrive takes every watch message, since only a watch tells of every delete, a lease's expiry too.
func (s *Signals) arrive(r *history.WatchAnswer, st *stream) {
	for i := range r.Events {
		if e := &r.Events[i]; e.Delete {
			s.Storage.remove(e.KV.Key, e.KV.ModRevision)
		}
	}
	s.Backlog.arrive(r, st)
}

// add takes the records that are not frequent.
func (s *Signals) add(record history.Record) {
	s.Demand.add(record)
	switch r := record.(type) {
	case *history.WatchCall:
		if r.Create != nil {
			s.Backlog.Events[r.Workload] += 0
		}
	case *history.Epoch:
		s.Backlog.reached = nil
	case *history.Cluster:
		s.interval = r.Compaction
	case *history.ControlPlane:
		s.compactions = map[string]float64{}
	case *history.Sample:
		s.sample(r)
	case *history.Restore:
		s.Backlog.reached = nil
		s.Storage.restore()
	}
}

// sample follows the compactions of real API servers, each of which goes up to the
// revision of one interval before.
func (s *Signals) sample(r *history.Sample) {
	if s.compactions == nil || s.interval == 0 || r.Metrics == nil || r.Metrics.Compactions == nil {
		return
	}
	if before, seen := s.compactions[r.Member]; seen && *r.Metrics.Compactions > before {
		s.Storage.compact(s.Backlog.revisionBy(r.Time - s.interval))
	}
	s.compactions[r.Member] = *r.Metrics.Compactions
}

// apiAnswer counts the bytes of a call through the API. Its time says nothing of etcd's
// network, since most of it may be the API server's.
func (s *Signals) apiAnswer(c *call, r *history.Answer) {
	// A binding has no revision, nor has many a delete.
	revision := cmp.Or(r.Response.Revision, s.Backlog.revisionBy(r.Time)+1)
	switch {
	case r.Response.Succeeded:
		for _, put := range c.puts {
			s.Storage.put(c.owner, put, revision)
		}
	case c.deletes == "":
	case r.Response.Count > 0:
		s.Storage.remove(c.deletes, revision)
	case markedForDeletion(&r.Response):
		s.Storage.put(c.owner, keySize{c.deletes, s.Storage.sizeOf(c.deletes)}, revision)
	}
}

func (c *call) read(r *history.Request) {
	switch {
	case r.Put != nil:
		c.needsQuorum = true
		c.puts = append(c.puts, keySize{r.Put.Key, int64(len(r.Put.Key)) + r.Put.Value.Size})
	case r.Delete != nil:
		c.needsQuorum = r.Delete.End == ""
	case r.Range != nil:
		c.needsQuorum = c.needsQuorum || r.Range.End == "" && !r.Range.Serializable
	case r.Compact != nil:
		c.compactTo = r.Compact.Revision
	case r.Txn != nil:
		for i := range r.Txn.Then {
			c.read(&r.Txn.Then[i])
		}
		c.needsQuorum = c.needsQuorum || len(c.puts) > 0
	}
}

func (s *Signals) answer(c *call, r *history.Answer) {
	c.list.answer(r)
	if !c.needsQuorum && c.compactTo <= 0 {
		return
	}
	var size int64
	for _, put := range c.puts {
		size += put.size
	}
	switch {
	case r.Outcome == history.Succeeded && c.compactTo > 0:
		s.Storage.compact(c.compactTo)
	case r.Outcome == history.Succeeded && c.api:
		s.apiAnswer(c, r)
	case r.Outcome == history.Succeeded:
		if size <= smallRequest {
			s.Quickest.add(c.member, c.time, r.Time-c.time)
		}
		// The reply to a plain put has no branch.
		if r.Response.Succeeded || len(r.Response.Responses) == 0 {
			for _, put := range c.puts {
				s.Storage.put(c.owner, put, r.Response.Revision)
			}
		}
	case strings.Contains(r.Error, noSpace):
		s.RefusedForSpace++
		s.Storage.refuse()
	case size > 0 && (r.Response.Status == http.StatusRequestEntityTooLarge ||
		strings.Contains(r.Error, "request is too large") || strings.Contains(r.Error, "message larger than max")):
		old := s.Oversized[c.owner]
		s.Oversized[c.owner] = oversize{old.Count + 1, max(old.Largest, size), cmp.Or(old.Message, r.Error)}
	}
}

// ownQueue splits a workload's latency into the wait for its own earlier operations, and
// the time that each then took.
type ownQueue struct {
	// Waits has every measured operation, and Queued the time taken by those that waited.
	Waits, Queued Distribution
	// Slowest is the most that any took, and busy what all took together.
	Slowest, busy time.Duration
	// first and last span the measured operations.
	first, last time.Duration
	// quickest holds, for each kind, the few that took least in the whole load, in order.
	quickest map[string]*[]time.Duration
	kinds    nameCache[[]time.Duration]
}

// fewQuickest leaves out the operations that came before a fault at the start was in force.
const fewQuickest = 10

func (o *ownQueue) add(op *history.Operation, measured bool) {
	took := op.Time - op.Started
	o.Slowest = max(o.Slowest, took)
	few := o.kinds.add(o.quickest, op.Kind)
	if n := len(*few); op.Ending == history.Completed && (n < fewQuickest || took < (*few)[n-1]) {
		i, _ := slices.BinarySearch(*few, took)
		*few = slices.Insert(*few, i, took)[:min(n+1, fewQuickest)]
	}
	if !measured || !CountsInLatency(op) {
		return
	}
	if o.Waits.Count == 0 {
		o.first = op.Due
	}
	o.last = max(o.last, op.Time)
	o.busy += took
	if !op.Queued {
		o.Waits.Add(0)
		return
	}
	if o.Waits.Add(op.Started - op.Due); op.Ending == history.Completed {
		o.Queued.Add(took)
	}
}

// Unloaded is what the slowest common kind of operation took at best.
func (o *ownQueue) Unloaded() (took time.Duration) {
	for _, few := range o.quickest {
		if len(*few) == fewQuickest {
			took = max(took, (*few)[fewQuickest-1])
		}
	}
	return took
}

func (o *ownQueue) InFlight() float64 { return timeline.ShareOf(o.busy, o.last-o.first) }
