package traffic

import (
	"maps"
	"math"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// writeVolume follows how much of the database the workloads' writes took.
type writeVolume struct {
	// ByWorkload has the probes under no name.
	ByWorkload map[string]*Volume
	byWorkload nameCache[Volume]
	// latest is the latest time of a write, whose phase decided where it counts.
	latest time.Duration
	// expiries holds when each lease runs out.
	expiries map[int64]time.Duration
	// mostExpiries is how many there may be before those that have passed are dropped.
	mostExpiries int
	// Compactions holds the times at which one was asked for.
	Compactions []time.Duration
	// events starts the keys that real API servers keep for eventTTL.
	events   string
	eventTTL time.Duration
}

func newWriteVolume() writeVolume {
	return writeVolume{ByWorkload: map[string]*Volume{}, latest: nothing, expiries: map[int64]time.Duration{}}
}

// Volume is the records that one workload has added to the database.
type Volume struct {
	// Population is the bytes written before the load, and bytes[i] those written up
	// to the end of the load's second i.
	Population float64
	Bytes      []float64
	// LeasedPopulation is the part of Population that has a lease, and LeasedBytes that of all.
	LeasedPopulation, LeasedBytes float64
	// Past is the bytes that were played for a steady state, and are no part of Population.
	Past float64
	// Late is the bytes that were due during the load, and written after it.
	Late float64
	// Operations counts those of the load that completed.
	Operations float64
	// Puts counts the values among them, and KeyBytes adds up their keys' lengths.
	Puts, KeyBytes float64
	// Leased counts those with a lease, and Lives adds up the seconds that it had left.
	Leased, Lives float64
}

// pendingWrite is a write that has no answer yet. For any other call, to is nil.
type pendingWrite struct {
	to          *Volume
	key, value  int64
	life        time.Duration
	put, leased bool
	// others are the further puts of its transaction, which count in a starting population.
	others []pendingWrite
}

func (v *writeVolume) answer(c *call, r *history.Answer, line *timeline.Timeline) {
	if c.grant {
		v.expiries[r.Response.Lease] = c.time + time.Duration(r.Response.TTL)*time.Second
	}
	if len(v.expiries) > v.mostExpiries {
		maps.DeleteFunc(v.expiries, func(_ int64, at time.Duration) bool { return at < r.Time-time.Minute })
		v.mostExpiries = 2 * len(v.expiries)
	}
	s := &c.write
	if s.to == nil || r.Outcome != history.Succeeded || !c.settle(&r.Response) {
		return
	}
	v.latest = max(v.latest, r.Time)
	if r.Time < line.Load.End {
		s.to.add(s, r.Time-line.Load.Start, r.Time < line.Load.Start && line.InPast(r.Time))
	} else {
		s.to.Late += Footprint(s.key + s.value)
	}
}

func (v *writeVolume) operation(op *history.Operation) {
	if written := v.byWorkload.get(v.ByWorkload, op.Workload); written != nil && op.Ending == history.Completed {
		written.Operations++
	}
}

// settle says whether a reply added a record, and makes c.write that record.
func (c *call) settle(reply *history.Response) bool {
	switch s := &c.write; {
	case !c.api || s.put:
		return reply.Succeeded || !c.guarded
	case markedForDeletion(reply):
		s.value = reply.KVs[0].Value.Size
		s.put = true
		return true
	}
	return reply.Count > 0
}

func (v *writeVolume) send(c *call, request *history.Request) {
	s := &c.write
	if c.guarded && len(request.Txn.Then) > 0 {
		for _, other := range request.Txn.Then[1:] {
			if put := other.Put; put != nil {
				s.others = append(s.others, pendingWrite{key: int64(len(put.Key)), value: put.Value.Size, put: true})
			}
		}
		request = &request.Txn.Then[0]
	}
	switch {
	case request.Compact != nil:
		v.Compactions = append(v.Compactions, c.time)
		return
	case c.owner == "" && !c.api:
		return
	case request.Grant != nil:
		c.grant = true
		return
	case request.Put != nil:
		if s.leased = request.Put.Lease != 0; s.leased {
			s.life = max(v.expiries[request.Put.Lease]-c.time, 0)
		}
		if c.api && strings.HasPrefix(request.Put.Key, v.events) {
			s.life, s.leased = v.eventTTL, true
		}
		s.key, s.value = int64(len(request.Put.Key)), request.Put.Value.Size
		s.put = true
	case request.Delete != nil:
		s.key = int64(len(request.Delete.Key))
	default:
		return
	}
	s.to = v.byWorkload.add(v.ByWorkload, c.owner)
}

func (v *Volume) add(s *pendingWrite, at time.Duration, past bool) {
	if s.put {
		v.Puts++
		v.KeyBytes += float64(s.key)
	}
	size := Footprint(s.key + s.value)
	if s.leased {
		v.Leased++
		v.Lives += s.life.Seconds()
		v.LeasedBytes += size
	}
	if past {
		v.Past += size
		return
	}
	if at < 0 {
		v.Population += size
		for i := range s.others {
			v.add(&s.others[i], at, past)
		}
		if s.leased {
			v.LeasedPopulation += size
		}
		return
	}
	for len(v.Bytes) <= int(at/time.Second) {
		v.Bytes = append(v.Bytes, v.UpTo(len(v.Bytes)))
	}
	// An answer is now and then recorded after a later one.
	for i := int(at / time.Second); i < len(v.Bytes); i++ {
		v.Bytes[i] += size
	}
}

// UpTo gives the bytes written in so many whole seconds of the load.
func (v *Volume) UpTo(seconds int) float64 {
	if seconds = min(seconds, len(v.Bytes)); seconds <= 0 {
		return 0
	}
	return v.Bytes[seconds-1]
}

// Written gives the bytes written in the first seconds of a load that lasted until end.
func (v *Volume) Written(seconds, end float64) float64 {
	whole := math.Floor(max(seconds, 0))
	before, after := v.UpTo(int(whole)), v.UpTo(int(whole)+1)
	if seconds <= whole || end <= whole {
		return before
	}
	return before + (after-before)*min((seconds-whole)/min(end-whole, 1), 1)
}

// How records lie in the database file. etcd fills a leaf up to LeafFill, but puts at least
// LeastInLeaf records in it, and the leaf then takes whole pages. Framing is what a record
// has beside its key and value.
const (
	PageSize    = 4096
	LeafFill    = PageSize * 9 / 10
	LeastInLeaf = 2
	Framing     = 55
)

// Footprint is the bytes of the database that a key and its value take among their like.
func Footprint(keyAndValue int64) float64 {
	record := max(keyAndValue, 0) + Framing
	if together := LeafFill / record; together >= LeastInLeaf {
		return PageSize / float64(together)
	}
	return float64((LeastInLeaf*record+PageSize-1)/PageSize) * PageSize / LeastInLeaf
}
