package results

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// signals is what the findings need of the traffic. The zero value is ready for use.
type signals struct {
	open map[uint64]openCall
	// quickest holds, for each member and second, the quickest small request that
	// needed a quorum. No queue and no stall slows every one of them, but distance does.
	quickest map[memberSecond]time.Duration
	// oversized and refusedForSpace count refusals, the first for each workload.
	oversized       map[string]oversize
	refusedForSpace int64
	// lateDrop is how late the harness came to an operation that it dropped at once.
	lateDrop time.Duration
	storage  storage
	backlog  watchBacklog
	// compactions holds each member's last count of them, and is nil without real API
	// servers. interval is theirs.
	compactions map[string]float64
	interval    time.Duration

	// queues is keyed by workload.
	queues map[string]*ownQueue
	// warm is when the warm-up ends, once the load has begun.
	warm time.Duration

	// diagnoser is nil until the findings have been made.
	diagnoser *diagnoser
}

type memberSecond struct {
	member string
	start  time.Duration
}

type oversize struct {
	count, largest int64
	message        string
}

type openCall struct {
	sent             time.Duration
	member, workload string
	needsQuorum, api bool
	// deletes is the key of a delete through the API.
	deletes string
	// puts holds those of a transaction's first branch.
	puts      []keySize
	compactTo int64
}

type keySize struct {
	key  string
	size int64
}

// smallRequest is the size up to which a request's own bytes take no time to speak of.
const smallRequest = 128 << 10

func (s *signals) add(record history.Record) {
	if s.open == nil {
		s.queues = map[string]*ownQueue{}
		s.open, s.quickest, s.oversized = map[uint64]openCall{}, map[memberSecond]time.Duration{}, map[string]oversize{}
	}
	s.backlog.add(record)
	switch r := record.(type) {
	case *history.Call:
		call := openCall{sent: r.Time, member: r.Member, workload: r.Workload, api: r.API}
		if r.API && r.Request.Delete != nil {
			call.deletes = r.Request.Delete.Key
		}
		call.read(&r.Request)
		if call.needsQuorum || call.compactTo > 0 {
			s.open[r.ID] = call
		}
	case *history.Answer:
		if call, found := s.open[r.Call]; found {
			delete(s.open, r.Call)
			s.answer(call, r)
		}
	case *history.WatchAnswer:
		// Only a watch tells of every delete, a lease's expiry too.
		for i := range r.Events {
			if e := &r.Events[i]; e.Delete {
				s.storage.remove(e.KV.Key, e.KV.ModRevision)
			}
		}
	case *history.Operation:
		if r.Ending == history.Dropped {
			s.lateDrop = max(s.lateDrop, r.Time-r.Due)
		}
		if s.queues[r.Workload] == nil {
			s.queues[r.Workload] = &ownQueue{quickest: map[string][]time.Duration{}}
		}
		s.queues[r.Workload].add(r, r.Due >= s.warm)
	case *history.Header:
		s.warm = r.Warmup
	case *history.Phase:
		if r.Name == history.PhaseLoad {
			s.warm += r.Time
		}
	case *history.Cluster:
		s.interval = r.Compaction
	case *history.ControlPlane:
		s.compactions = map[string]float64{}
	case *history.Sample:
		s.sample(r)
	case *history.Restore:
		s.storage = storage{peak: s.storage.peak, full: s.storage.full}
	}
}

// sample follows the compactions of real API servers, each of which goes up to the
// revision of one interval before.
func (s *signals) sample(r *history.Sample) {
	if s.compactions == nil || s.interval == 0 || r.Metrics == nil || r.Metrics.Compactions == nil {
		return
	}
	if before, seen := s.compactions[r.Member]; seen && *r.Metrics.Compactions > before {
		s.storage.compact(s.backlog.revisionBy(r.Time - s.interval))
	}
	s.compactions[r.Member] = *r.Metrics.Compactions
}

// apiAnswer counts the bytes of a call through the API. Its time says nothing of etcd's
// network, since most of it may be the API server's.
func (s *signals) apiAnswer(call openCall, r *history.Answer) {
	// A binding has no revision, nor has many a delete.
	revision := cmp.Or(r.Response.Revision, s.backlog.revisionBy(r.Time)+1)
	switch {
	case r.Response.Succeeded:
		for _, put := range call.puts {
			s.storage.put(call.workload, put, revision)
		}
	case call.deletes == "":
	case r.Response.Count > 0:
		s.storage.remove(call.deletes, revision)
	case markedForDeletion(&r.Response):
		s.storage.put(call.workload, keySize{call.deletes, s.storage.keys[call.deletes].size}, revision)
	}
}

func (c *openCall) read(r *history.Request) {
	switch {
	case r.Put != nil:
		c.needsQuorum, c.puts = true, append(c.puts, keySize{r.Put.Key, int64(len(r.Put.Key)) + r.Put.Value.Size})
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
		c.puts = slices.Clip(c.puts)
		c.needsQuorum = c.needsQuorum || len(c.puts) > 0
	}
}

func (s *signals) answer(call openCall, r *history.Answer) {
	var size int64
	for _, put := range call.puts {
		size += put.size
	}
	switch {
	case r.Outcome == history.Succeeded && call.compactTo > 0:
		s.storage.compact(call.compactTo)
	case r.Outcome == history.Succeeded && call.api:
		s.apiAnswer(call, r)
	case r.Outcome == history.Succeeded:
		at, took := memberSecond{call.member, call.sent.Truncate(time.Second)}, r.Time-call.sent
		if size <= smallRequest {
			s.quickest[at] = min(cmp.Or(s.quickest[at], took), took)
		}
		// The reply to a plain put has no branch.
		if r.Response.Succeeded || len(r.Response.Responses) == 0 {
			for _, put := range call.puts {
				s.storage.put(call.workload, put, r.Response.Revision)
			}
		}
	case strings.Contains(r.Error, noSpace):
		s.refusedForSpace++
		s.storage.full = true
	case size > 0 && (strings.Contains(r.Error, "request is too large") || strings.Contains(r.Error, "message larger than max") ||
		r.Response.Status == http.StatusRequestEntityTooLarge):
		old := s.oversized[call.workload]
		s.oversized[call.workload] = oversize{old.count + 1, max(old.largest, size), cmp.Or(old.message, r.Error)}
	}
}
