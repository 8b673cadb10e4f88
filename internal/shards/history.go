package shards

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/workload"
)

// An input is one shard's history, on its way into the merged one.
type input struct {
	*shard
	// shift moves the start of its load to that of the merged history.
	shift time.Duration
	next  func() (history.Record, error, bool)
	// head is nil at its end.
	head  history.Record
	usage history.Usage
}

type merger struct {
	out    *history.Writer
	inputs []*input
	// observer is the first of those whose load lasted longest.
	observer *input
	// count is the number of shards that there should be.
	count uint64
	// reached counts the inputs that have come to each phase.
	reached map[history.PhaseName]int
}

// mergeHistories writes one history with the records of all, in the order of time.
func mergeHistories(w io.Writer, shards []*shard) (err error) {
	loaded := slices.DeleteFunc(slices.Clone(shards), func(s *shard) bool { return s.load == nil })
	header := mergedHeader(shards)
	var start time.Duration
	for _, s := range loaded {
		start = max(start, s.load.Time)
	}
	if len(loaded) > 0 {
		header.Started = loaded[0].began().Add(-start)
	}
	m := &merger{count: uint64(header.Merge.Count), reached: map[history.PhaseName]int{}}
	if m.out, err = history.NewWriter(w, header); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.out.Close()) }()
	for _, doubt := range abortReasons(shards, loaded) {
		m.out.Append(&history.Abort{Reason: doubt})
	}
	m.note(header)

	for _, s := range loaded {
		next, stop := iter.Pull2(s.records())
		defer stop()
		m.inputs = append(m.inputs, &input{shard: s, shift: start - s.load.Time, next: next})
	}
	if len(loaded) > 0 {
		m.observer = slices.MaxFunc(m.inputs, func(a, b *input) int { return cmp.Compare(a.loaded, b.loaded) })
	}
	return m.run()
}

func (s *shard) began() time.Time { return s.header.Started.Add(s.load.Time) }

func (m *merger) run() error {
	for _, s := range m.inputs {
		if err := s.advance(); err != nil {
			return err
		}
	}
	for {
		var first *input
		for _, s := range m.inputs {
			if s.head != nil && (first == nil || s.head.When()+s.shift < first.head.When()+first.shift) {
				first = s
			}
		}
		if first == nil {
			return nil
		}
		if record := m.translate(first); record != nil {
			m.out.Append(record)
		}
		if err := first.advance(); err != nil {
			return err
		}
	}
}

func (s *input) advance() (err error) {
	s.head, err, _ = s.next()
	return err
}

// translate gives the input's head as the merged history has it, or nil. What was seen of
// the cluster is taken from the observer alone.
func (m *merger) translate(s *input) history.Record {
	own := func(id uint64) uint64 { return id*m.count + uint64(s.index()) }
	at, leads := s.head.When()+s.shift, s == m.observer
	switch r := s.head.(type) {
	case *history.Call:
		r.Time, r.ID, r.Client = at, own(r.ID), s.client(r.Client)
	case *history.Answer:
		r.Time, r.Call = at, own(r.Call)
	case *history.WatchCall:
		r.Time, r.Stream, r.Client = at, own(r.Stream), s.client(r.Client)
	case *history.WatchAnswer:
		r.Time, r.Stream = at, own(r.Stream)
	case *history.WatchEnd:
		r.Time, r.Stream = at, own(r.Stream)
	case *history.Operation:
		r.Time, r.Due, r.Started, r.Object = at, r.Due+s.shift, r.Started+s.shift, int64(own(uint64(r.Object)))
	case *history.Leadership:
		if r.Time, r.Lock = at, int(own(uint64(r.Lock))); r.Lost {
			r.Renewed += s.shift
		}
	case *history.Epoch:
		r.Time = at
	case *history.Notice:
		r.Time = at
	case *history.Abort:
		r.Time, r.Reason = at, fmt.Sprintf("in shard %d, %s", s.index(), r.Reason)
	case *history.Usage:
		s.usage = *r
		return m.usage(at)
	case *history.Phase:
		r.Time = at
		return only(r, m.enters(r.Name))
	case *history.Cluster:
		r.Time = at
		return only(r, leads)
	case *history.Sample:
		r.Time = at
		return only(r, leads)
	case *history.Fault:
		r.Time = at
	default:
		return nil
	}
	return s.head
}

func only(r history.Record, wanted bool) history.Record {
	if !wanted {
		return nil
	}
	return r
}

func (s *input) client(name string) string { return "shard" + strconv.Itoa(s.index()) + "/" + name }

// enters reports whether the whole has come to a phase: to the load with its first
// shard, and to each later one with its last.
func (m *merger) enters(phase history.PhaseName) bool {
	if m.reached[phase]++; phase == history.PhasePopulate || phase == history.PhaseLoad {
		return m.reached[phase] == 1
	}
	return m.reached[phase] == len(m.inputs)
}

// usage has the CPU time of all shards, and the worst one's other costs. It is nil until
// each has given a reading, since the first would pass for a leap.
func (m *merger) usage(at time.Duration) history.Record {
	sum := &history.Usage{Time: at}
	for _, s := range m.inputs {
		if s.usage.Time == 0 {
			return nil
		}
		sum.CPU += s.usage.CPU
		sum.Resident = max(sum.Resident, s.usage.Resident)
		sum.Stalled = max(sum.Stalled, s.usage.Stalled)
	}
	return sum
}

func (m *merger) note(header *history.Header) {
	for _, w := range header.Workloads {
		if m.count > 1 && workload.ShardsRepeatReads(w) {
			m.out.Append(&history.Notice{ID: "sharded-readers", Text: fmt.Sprintf(
				"Every shard ran all the lists or watchers of %s, on its own share of the objects. So there were %d times as many, each lighter than in one run.",
				w.Name, m.count)})
		}
	}
}

func mergedHeader(shards []*shard) *history.Header {
	header := shards[0].header
	header.Merge, header.Shard = &history.Merge{Count: header.Shard.Count}, nil
	header.Workloads = slices.Clone(header.Workloads)
	for n, s := range shards {
		header.Merge.Shards = append(header.Merge.Shards, s.index())
		for i, own := range s.header.Workloads[:min(len(s.header.Workloads), len(header.Workloads))] {
			if w := &header.Workloads[i]; n > 0 {
				w.Clients, w.Nodes, w.Locks = w.Clients+own.Clients, w.Nodes+own.Nodes, w.Locks+own.Locks
				w.Watchers, w.Rate = w.Watchers+own.Watchers, w.Rate+own.Rate
			}
		}
	}
	return &header
}
