package results

import (
	"math"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// writeVolume follows how much of the database the workloads' writes took. Its zero
// value is ready for use.
type writeVolume struct {
	// byWorkload has the probes under no name.
	byWorkload map[string]*volume
	inFlight   map[uint64]pendingWrite
	// grants holds the times of the grants that have no answer yet, and expiries
	// when each lease runs out.
	grants   map[uint64]time.Duration
	expiries map[int64]time.Duration
	// compactions holds the times at which one was asked for.
	compactions []time.Duration
	// events starts the keys that real API servers keep for eventTTL.
	events   string
	eventTTL time.Duration
	// forecast is what was made of it all, once forecasted is set.
	forecast   *forecast
	forecasted bool
}

// volume is the records that one workload has added to the database.
type volume struct {
	// population is the bytes written before the load, and bytes[i] those written up
	// to the end of the load's second i.
	population float64
	bytes      []float64
	// late is the bytes that were due during the load, and written after it.
	late float64
	// operations counts those of the load that completed.
	operations float64
	// puts counts the values among them, and keyBytes adds up their keys' lengths.
	puts, keyBytes float64
	// leased counts those with a lease, and lives adds up the seconds that it had left.
	leased, lives float64
}

// pendingWrite is a write that has no answer yet.
type pendingWrite struct {
	to                        *volume
	key, value                int64
	life                      time.Duration
	put, guarded, leased, api bool
}

// add takes any record of a history whose load is given.
func (in *writeVolume) add(record history.Record, load span) {
	switch r := record.(type) {
	case *history.ControlPlane:
		in.events, in.eventTTL = strings.TrimSuffix(r.Registry, "/")+"/events/", r.EventTTL
	case *history.Call:
		in.call(r)
	case *history.Operation:
		if f := in.byWorkload[r.Workload]; f != nil && r.Ending == history.Completed {
			f.operations++
		}
	case *history.Answer:
		if asked, found := in.grants[r.Call]; found {
			delete(in.grants, r.Call)
			in.expiries[r.Response.Lease] = asked + time.Duration(r.Response.TTL)*time.Second
		}
		s, found := in.inFlight[r.Call]
		delete(in.inFlight, r.Call)
		if found && r.Outcome == history.Succeeded && s.settle(&r.Response) {
			if r.Time < load.end {
				s.to.add(s, r.Time-load.start)
			} else {
				s.to.late += footprint(s.key + s.value)
			}
		}
	}
}

// settle says whether a reply added a record, and makes s that record.
func (s *pendingWrite) settle(reply *history.Response) bool {
	switch {
	case !s.api || s.put:
		return reply.Succeeded || !s.guarded
	case markedForDeletion(reply):
		s.value, s.put = reply.KVs[0].Value.Size, true
		return true
	}
	return reply.Count > 0
}

func (in *writeVolume) call(r *history.Call) {
	if in.inFlight == nil {
		in.inFlight, in.byWorkload = map[uint64]pendingWrite{}, map[string]*volume{}
		in.grants, in.expiries = map[uint64]time.Duration{}, map[int64]time.Duration{}
	}
	request, s := &r.Request, pendingWrite{guarded: r.Request.Txn != nil, api: r.API}
	if s.guarded && len(request.Txn.Then) > 0 {
		request = &request.Txn.Then[0]
	}
	switch {
	case request.Compact != nil:
		in.compactions = append(in.compactions, r.Time)
		return
	case r.Workload == "" && !r.API:
		return
	case request.Grant != nil:
		in.grants[r.ID] = r.Time
		return
	case request.Put != nil:
		s.life, s.leased = max(in.expiries[request.Put.Lease]-r.Time, 0), request.Put.Lease != 0
		if r.API && strings.HasPrefix(request.Put.Key, in.events) {
			s.life, s.leased = in.eventTTL, true
		}
		s.key, s.value, s.put = int64(len(request.Put.Key)), request.Put.Value.Size, true
	case request.Delete != nil:
		s.key = int64(len(request.Delete.Key))
	default:
		return
	}
	if in.byWorkload[r.Workload] == nil {
		in.byWorkload[r.Workload] = &volume{}
	}
	s.to = in.byWorkload[r.Workload]
	in.inFlight[r.ID] = s
}

func (f *volume) add(s pendingWrite, at time.Duration) {
	if s.put {
		f.puts++
		f.keyBytes += float64(s.key)
	}
	if s.leased {
		f.leased++
		f.lives += s.life.Seconds()
	}
	size := footprint(s.key + s.value)
	if at < 0 {
		f.population += size
		return
	}
	for len(f.bytes) <= int(at/time.Second) {
		f.bytes = append(f.bytes, f.upTo(len(f.bytes)))
	}
	// An answer is now and then recorded after a later one.
	for i := int(at / time.Second); i < len(f.bytes); i++ {
		f.bytes[i] += size
	}
}

// upTo gives the bytes written in so many whole seconds of the load.
func (f *volume) upTo(seconds int) float64 {
	if seconds = min(seconds, len(f.bytes)); seconds <= 0 {
		return 0
	}
	return f.bytes[seconds-1]
}

// written gives the bytes written in the first seconds of a load that lasted until end.
func (f *volume) written(seconds, end float64) float64 {
	whole := math.Floor(max(seconds, 0))
	before, after := f.upTo(int(whole)), f.upTo(int(whole)+1)
	if seconds <= whole || end <= whole {
		return before
	}
	return before + (after-before)*min((seconds-whole)/min(end-whole, 1), 1)
}

const pageSize = 4096

// footprint is the bytes of the database that a key and its value take among their
// like. etcd fills nine tenths of a page, and puts at least two records in a leaf,
// which then takes whole pages.
func footprint(keyAndValue int64) float64 {
	const framing = 55
	record := max(keyAndValue, 0) + framing
	if together := pageSize * 9 / 10 / record; together >= 2 {
		return pageSize / float64(together)
	}
	return float64((2*record+pageSize-1)/pageSize) * pageSize / 2
}
