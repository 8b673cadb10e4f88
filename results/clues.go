package results

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// clues is what the findings need of the traffic. The zero value is ready for use.
type clues struct {
	open map[uint64]openCall
	// quickest holds, for each member and second, the quickest small request that
	// needed a quorum. No queue and no stall slows every one of them, but distance does.
	quickest map[memberSecond]time.Duration
	// oversized and refusedForSpace count refusals, the first for each workload.
	oversized       map[string]oversize
	refusedForSpace int64
	// lateDrop is how late the harness came to an operation that it dropped at once.
	lateDrop time.Duration
	stock    stock
	arrears  arrears
	// compactions holds each member's last count of them, and is nil without real API
	// servers. interval is theirs.
	compactions map[string]float64
	interval    time.Duration

	// queues is keyed by workload.
	queues map[string]*ownQueue
	// warm is when the warm-up ends, once the load has begun.
	warm time.Duration

	// inquiry is nil until the findings have been made.
	inquiry *inquiry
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

func (c *clues) add(record history.Record) {
	if c.open == nil {
		c.queues = map[string]*ownQueue{}
		c.open, c.quickest, c.oversized = map[uint64]openCall{}, map[memberSecond]time.Duration{}, map[string]oversize{}
	}
	c.arrears.add(record)
	switch r := record.(type) {
	case *history.Call:
		call := openCall{sent: r.Time, member: r.Member, workload: r.Workload, api: r.API}
		if r.API && r.Request.Delete != nil {
			call.deletes = r.Request.Delete.Key
		}
		call.read(&r.Request)
		if call.needsQuorum || call.compactTo > 0 {
			c.open[r.ID] = call
		}
	case *history.Answer:
		if call, found := c.open[r.Call]; found {
			delete(c.open, r.Call)
			c.answer(call, r)
		}
	case *history.WatchAnswer:
		// Only a watch tells of every delete, a lease's expiry too.
		for i := range r.Events {
			if e := &r.Events[i]; e.Delete {
				c.stock.remove(e.KV.Key, e.KV.ModRevision)
			}
		}
	case *history.Operation:
		if r.Ending == history.Dropped {
			c.lateDrop = max(c.lateDrop, r.Time-r.Due)
		}
		if c.queues[r.Workload] == nil {
			c.queues[r.Workload] = &ownQueue{quickest: map[string][]time.Duration{}}
		}
		c.queues[r.Workload].add(r, r.Due >= c.warm)
	case *history.Header:
		c.warm = r.Warmup
	case *history.Phase:
		if r.Name == history.PhaseLoad {
			c.warm += r.Time
		}
	case *history.Cluster:
		c.interval = r.Compaction
	case *history.ControlPlane:
		c.compactions = map[string]float64{}
	case *history.Sample:
		c.sample(r)
	case *history.Restore:
		c.stock = stock{peak: c.stock.peak, full: c.stock.full}
	}
}

// sample follows the compactions of real API servers, each of which goes up to the
// revision of one interval before.
func (c *clues) sample(r *history.Sample) {
	if c.compactions == nil || c.interval == 0 || r.Metrics == nil || r.Metrics.Compactions == nil {
		return
	}
	if before, seen := c.compactions[r.Member]; seen && *r.Metrics.Compactions > before {
		c.stock.compact(c.arrears.revisionBy(r.Time - c.interval))
	}
	c.compactions[r.Member] = *r.Metrics.Compactions
}

// apiAnswer takes stock of a call through the API. Its time is no clue to etcd's
// network, since most of it may be the API server's.
func (c *clues) apiAnswer(call openCall, r *history.Answer) {
	// A binding has no revision, nor has many a delete.
	revision := cmp.Or(r.Response.Revision, c.arrears.revisionBy(r.Time)+1)
	switch {
	case r.Response.Succeeded:
		for _, put := range call.puts {
			c.stock.put(call.workload, put, revision)
		}
	case call.deletes == "":
	case r.Response.Count > 0:
		c.stock.remove(call.deletes, revision)
	case marked(&r.Response):
		c.stock.put(call.workload, keySize{call.deletes, c.stock.keys[call.deletes].size}, revision)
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

func (c *clues) answer(call openCall, r *history.Answer) {
	var size int64
	for _, put := range call.puts {
		size += put.size
	}
	switch {
	case r.Outcome == history.Succeeded && call.compactTo > 0:
		c.stock.compact(call.compactTo)
	case r.Outcome == history.Succeeded && call.api:
		c.apiAnswer(call, r)
	case r.Outcome == history.Succeeded:
		at, took := memberSecond{call.member, call.sent.Truncate(time.Second)}, r.Time-call.sent
		if size <= smallRequest {
			c.quickest[at] = min(cmp.Or(c.quickest[at], took), took)
		}
		// The reply to a plain put has no branch.
		if r.Response.Succeeded || len(r.Response.Responses) == 0 {
			for _, put := range call.puts {
				c.stock.put(call.workload, put, r.Response.Revision)
			}
		}
	case strings.Contains(r.Error, noSpace):
		c.refusedForSpace++
		c.stock.full = true
	case size > 0 && (strings.Contains(r.Error, "request is too large") || strings.Contains(r.Error, "message larger than max") ||
		r.Response.Status == http.StatusRequestEntityTooLarge):
		old := c.oversized[call.workload]
		c.oversized[call.workload] = oversize{old.count + 1, max(old.largest, size), cmp.Or(old.message, r.Error)}
	}
}
