package crosscheck

import (
	"cmp"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// TestSmallestHistories holds histories that no etcd can produce, each cut down to
// the calls that prove it. Both judges must reject them.
func TestSmallestHistories(t *testing.T) {
	silenceValidator(t)
	const key = prefix + "a"
	ok := func(r history.Request, revision int64) *call {
		return &call{request: r, outcome: history.Succeeded, response: history.Response{Revision: revision}}
	}
	failing := func(r history.Request, outcome history.Outcome, message string) *call {
		return &call{request: r, outcome: outcome, error: message}
	}
	get := func(at int64) history.Request { return history.Request{Range: &history.Range{Key: key, Revision: at}} }
	put := func(key string, value uint64) history.Request {
		return history.Request{Put: &history.Put{Key: key, Value: history.Value{Hash: value, Size: 1}}}
	}
	compact := func(to int64) history.Request { return history.Request{Compact: &history.AtRevision{Revision: to}} }
	grant := func(revision int64) *call {
		c := ok(history.Request{Grant: &history.Grant{TTL: leaseTTL}}, revision)
		c.response.Lease, c.response.TTL = 1, leaseTTL
		return c
	}
	leased := put(key, 1)
	leased.Put.Lease = 1
	// Calls follow one another, but for this one, which is open from the start.
	slowRead := ok(get(1), 3)
	slowRead.start = tick / 2
	staleGuard := history.Request{Txn: &history.Txn{
		If:   []history.Compare{{Key: key, Field: history.FieldModRevision, Relation: history.Equal, Number: 9}},
		Then: []history.Request{put(key, 1)}, Else: []history.Request{get(0)},
	}}

	for name, calls := range map[string][]*call{
		"pinned read with a header that nothing made":     {ok(get(1), 2)},
		"first compaction refused as compacted":           {ok(put(key, 1), 2), failing(compact(2), history.Failed, errCompacted)},
		"compaction acknowledged twice":                   {ok(put(key, 1), 2), ok(compact(2), 2), ok(compact(2), 2)},
		"compaction to a future revision":                 {ok(compact(5), 1), ok(get(0), 1)},
		"read below a compaction that its header follows": {ok(put(key, 1), 2), ok(compact(2), 2), ok(put(key, 2), 3), slowRead},
		"put on a lease before its grant":                 {ok(leased, 2), grant(2)},
		"key gone with nothing to delete it": {
			grant(1), ok(put(key, 1), 2), failing(put(key, 2), history.Unknown, errTimeout), ok(get(0), 3),
		},
		"revision that changed nothing":                    {failing(put(key, 1), history.Unknown, errTimeout), ok(get(0), 2)},
		"revision that only a false guard could have made": {failing(staleGuard, history.Unknown, errTimeout), ok(get(0), 2)},
	} {
		t.Run(name, func(t *testing.T) {
			trial := &trial{calls: append([]*call{ok(get(0), 1)}, calls...)}
			for i, c := range trial.calls {
				c.end = time.Duration(2*i+2) * tick
				c.start = cmp.Or(c.start, c.end-tick)
				if c.request.Range == nil {
					trial.log = append(trial.log, c)
				}
			}
			if ours, theirs := judge(t, trial); ours.verdict != checker.Violated || theirs.verdict != checker.Violated {
				t.Errorf("checker %s, validator %s\n%s", ours.verdict, theirs.verdict, &mutant{trial: trial})
			}
		})
	}
}
