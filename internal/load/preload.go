package load

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/apiserver"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/words"
)

const (
	// preloadAbove is the largest population that goes through etcd as a whole.
	preloadAbove = 25_000
	// lastThroughEtcd is how many objects of a larger one still do. They fill the raft log that a
	// member keeps in memory.
	lastThroughEtcd = 5000
	// largestPreloaded leaves it to etcd to refuse a value that is too large.
	largestPreloaded = 1 << 20
	// putsInRevision keeps the calls in the history few, and each of them quick to check.
	putsInRevision = 16
	// emptyRevision is that of a new cluster.
	emptyRevision = 1
)

// A Preload is the start of a large population, which the members find in their files. Through
// raft it would take several times as long. It serves one load, which has the whole of a new
// cluster and no steady state.
type Preload struct {
	values *apiserver.Values
	// patterns has one for each of Config.parts. Each has planned its share of the revisions.
	patterns  []plan.Pattern
	revisions []preloadedRevision
	keys      int64
}

// A preloadedRevision has objects of one part.
type preloadedRevision struct {
	part     int
	resource plan.Resource
	objects  []preloadedObject
}

type preloadedObject struct {
	*plan.Object
	size  int
	stamp uint64
}

// PlanPreload reads only the Workloads, Seed, Shard and Encryption of the config. It gives nil
// for a load that has nothing to preload.
func PlanPreload(config Config) *Preload {
	return planPreload(config, preloadAbove, lastThroughEtcd)
}

func planPreload(config Config, above, last int) *Preload {
	parts, err := config.parts()
	left := 0
	for _, part := range parts {
		left += part.shape.Objects
	}
	// An error comes up again in Connect.
	if err != nil || left <= above {
		return nil
	}
	p := &Preload{values: apiserver.NewValues(largestValue(parts), config.Encryption)}
	created := map[string]int64{}
	for i, part := range parts {
		pattern := part.workload.Pattern(part.shape, config.Seed)
		if yieldsAny(pattern.Compacted) {
			// Those objects must be the oldest.
			return nil
		}
		if share := min(part.shape.Objects, left-last); share > 0 && onlyCreates(part.shape, pattern) {
			store := &preloadStore{preload: p, part: i, resource: part.shape.Resource, created: created}
			pattern.Population = store.take(pattern.Population, share)
		}
		left -= part.shape.Objects
		p.patterns = append(p.patterns, pattern)
	}
	if p.keys == 0 {
		return nil
	}
	return p
}

func yieldsAny(planned iter.Seq[plan.Operation]) bool {
	if planned != nil {
		for range planned {
			return true
		}
	}
	return false
}

// onlyCreates says whether a part's population needs nothing of etcd but room for its keys.
func onlyCreates(s plan.Shape, p plan.Pattern) bool {
	return p.Population != nil && p.Connect == nil && s.TTL == 0 && s.Locks == 0 &&
		max(s.Size, s.Largest) <= largestPreloaded
}

// A preloadStore adds the objects of one part to a Preload. It can only Create.
type preloadStore struct {
	plan.Store
	preload  *Preload
	part     int
	resource plan.Resource
	// created has the revision of each key, whatever its part.
	created map[string]int64
}

// take carries out so many operations, and gives the rest.
func (s *preloadStore) take(planned iter.Seq[plan.Operation], count int) iter.Seq[plan.Operation] {
	var rest []plan.Operation
	for op := range planned {
		if count--; count < 0 {
			rest = append(rest, op)
			continue
		}
		_ = op.Do(context.Background(), s, op) // Create cannot fail.
	}
	return slices.Values(rest)
}

func (s *preloadStore) Create(_ context.Context, o *plan.Object, size int) error {
	p, key := s.preload, s.resource.Path+"/"+o.Name
	if revision, exists := s.created[key]; exists {
		o.Revision.Store(revision)
		return nil
	}
	last := len(p.revisions) - 1
	if last < 0 || p.revisions[last].part != s.part || len(p.revisions[last].objects) == putsInRevision {
		p.revisions = append(p.revisions, preloadedRevision{part: s.part, resource: s.resource})
		last++
	}
	p.revisions[last].objects = append(p.revisions[last].objects, preloadedObject{o, size, p.values.NextStamp()})
	p.keys++
	s.created[key] = revisionAt(last)
	o.Revision.Store(revisionAt(last))
	return nil
}

func revisionAt(index int) int64 { return emptyRevision + 1 + int64(index) }

// Keys counts the objects.
func (p *Preload) Keys() int64 { return p.keys }

// All yields the objects in the order of their revisions. Each is valid until the next. Several
// goroutines may call it at once, and get the same.
func (p *Preload) All(yield func(*mvccpb.KeyValue) bool) {
	kv := &mvccpb.KeyValue{Version: 1}
	for i, revision := range p.revisions {
		kv.CreateRevision = revisionAt(i)
		kv.ModRevision = revisionAt(i)
		dir := apiserver.Keyspace("").Dir(revision.resource)
		for _, o := range revision.objects {
			kv.Key = append(append(kv.Key[:0], dir...), o.Name...)
			kv.Value = p.values.EncodeStamped(kv.Value[:0], revision.resource, o.size, plan.Nobody, o.stamp)
			if !yield(kv) {
				return
			}
		}
	}
}

// recordPreload makes the objects known to the checker, which then holds every read of them to
// what was put into the files. Each revision is recorded as the transaction that would have left
// it, by a client named preload and with no member.
func (l *Load) recordPreload() {
	p := l.config.Preload
	l.rec.Append(&history.Epoch{Time: l.rec.Now(), Revision: emptyRevision})
	var value []byte
	for i, revision := range p.revisions {
		d := l.drivers[revision.part]
		txn := new(history.Txn)
		response := history.Response{Revision: revisionAt(i), Succeeded: true}
		for _, o := range revision.objects {
			d.sample.note(o.Object)
			value = p.values.EncodeStamped(value[:0], revision.resource, o.size, plan.Nobody, o.stamp)
			put := &history.Put{Key: d.dir + o.Name, Value: history.Fingerprint(value)}
			txn.Then = append(txn.Then, history.Request{Put: put})
			response.Responses = append(response.Responses, history.Response{Revision: response.Revision})
		}
		d.preloaded += len(revision.objects)
		call := &history.Call{
			Time: l.rec.Now(), ID: l.dialer.NextCall(), Client: history.PreloadClient,
			Purpose: history.PurposePopulate, Workload: d.workload.Name, Request: history.Request{Txn: txn},
		}
		l.rec.Append(call)
		l.rec.Append(&history.Answer{Time: l.rec.Now(), Call: call.ID, Outcome: history.Succeeded, Response: response})
	}
	l.rec.Append(&history.Notice{Time: l.rec.Now(), ID: "population-preloaded", Text: fmt.Sprintf(
		"The members started with %s of the starting population in their files. The history has those as %s, "+
			"which were not sent.", words.Count(p.keys, "object"), words.Count(len(p.revisions), "transaction"))})
	// The load should not hold on to objects that it deletes.
	p.revisions = nil
}
