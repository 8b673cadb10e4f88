package results

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// setbacks counts what a control plane suffers though no request failed: a watch
// that has to start again from a list, and a component that loses its lock.
type setbacks struct {
	// watched is set once any watch was opened, and streams holds the open ones.
	watched bool
	streams map[uint64]stream
	// Each event has the workload that it befell, or none.
	relists, lostLocks []setback
}

type stream struct {
	workload string
	slow     bool
}

type setback struct {
	workload string
	time     time.Duration
}

func (s *setbacks) add(record history.Record) {
	switch r := record.(type) {
	case *history.WatchCall:
		if r.Create != nil {
			s.watched, s.streams[r.Stream] = true, stream{r.Workload, r.Slow}
		}
	case *history.WatchAnswer:
		if r.Canceled && r.CompactRevision > 0 {
			s.relists = append(s.relists, setback{s.streams[r.Stream].workload, r.Time})
		}
	case *history.WatchEnd:
		delete(s.streams, r.Stream)
	case *history.Leadership:
		if r.Lost {
			s.lostLocks = append(s.lostLocks, setback{r.Workload, r.Time})
		}
	}
}

// reportAll sets the counts of the whole run, the API servers' own watches included.
func (s *setbacks) reportAll(m Metrics, w window, plans []history.Workload) {
	if s.watched && len(w) > 0 {
		m["relists"] = countIn(s.relists, w, func(setback) bool { return true })
	}
	for _, plan := range plans {
		if plan.Locks > 0 && len(w) > 0 {
			m["leaderships-lost"] = countIn(s.lostLocks, w, func(setback) bool { return true })
		}
	}
}

func (s *setbacks) reportWorkload(m Metrics, w window, plan history.Workload) {
	own := func(e setback) bool { return e.workload == plan.Name }
	if plan.Watchers > 0 && len(w) > 0 {
		m["relists"] = countIn(s.relists, w, own)
	}
	if plan.Locks > 0 && len(w) > 0 {
		m["leaderships-lost"] = countIn(s.lostLocks, w, own)
	}
}

func countIn(events []setback, w window, counts func(setback) bool) (n float64) {
	for _, e := range events {
		if w.contains(e.time) && counts(e) {
			n++
		}
	}
	return n
}
