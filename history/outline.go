package history

import (
	"math"
	"time"
)

// Traffic stands in an outline for some calls, answers, operations and watch messages in a row.
// No file has one.
type Traffic struct {
	// Records counts them, and Time is the latest of their times.
	Records int
	Time    time.Duration
	// OldestEvent is the least revision among their watch events, but for those of Slow watches.
	// It is math.MaxInt64 if there is none.
	OldestEvent int64
}

// When implements Record.
func (r *Traffic) When() time.Duration { return r.Time }

func (*Traffic) tag() tag { return 0 }

// mostInTraffic bounds Traffic.Records.
const mostInTraffic = 4096

// An Outliner passes records on, with Traffic in place of the frequent ones.
type Outliner struct {
	yield   func(Record) bool
	traffic Traffic
	// slow has the open streams whose latest watch is Slow.
	slow map[uint64]bool
}

// NewOutliner takes a function that reports whether it wants more records. Add and Flush pass that on.
func NewOutliner(yield func(Record) bool) *Outliner {
	return &Outliner{yield: yield, traffic: Traffic{OldestEvent: math.MaxInt64}, slow: map[uint64]bool{}}
}

// Add takes the next record.
func (o *Outliner) Add(record Record) bool {
	switch r := record.(type) {
	case *Call, *Answer, *Operation:
	case *WatchCall:
		if r.Create != nil {
			o.slow[r.Stream] = r.Slow
		}
	case *WatchAnswer:
		for i := range r.Events {
			if revision := r.Events[i].KV.ModRevision; revision < o.traffic.OldestEvent && !o.slow[r.Stream] {
				o.traffic.OldestEvent = revision
			}
		}
	case *WatchEnd:
		delete(o.slow, r.Stream)
	default:
		return o.Flush() && o.yield(record)
	}
	o.traffic.Time = max(o.traffic.Time, record.When())
	o.traffic.Records++
	return o.traffic.Records < mostInTraffic || o.Flush()
}

// Flush must follow the last record.
func (o *Outliner) Flush() bool {
	wanted := o.traffic.Records == 0 || o.yield(&o.traffic)
	o.traffic = Traffic{OldestEvent: math.MaxInt64}
	return wanted
}
