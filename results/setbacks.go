package results

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// disruptions counts what a control plane suffers though no request failed: a watch
// that has to start again from a list, and a component that loses its lock.
type disruptions struct {
	// watched is set once any watch was opened, and streams holds the open ones.
	watched bool
	streams map[uint64]stream
	// heard holds, for each watcher whose stream has ended, its last news.
	heard map[watcher]time.Duration
	// Each event has the workload that it befell, or none.
	relists, lostLocks []disruption
}

// A watcher is told from the others as well as a history allows.
type watcher struct{ client, key string }

type stream struct {
	watcher
	workload string
	slow     bool
	opened   time.Duration
	// heard is when it, or the stream that it resumes, last made progress.
	heard time.Duration
}

// A disruption runs from when all was last well until it showed, which may be after the
// fault that caused it.
type disruption struct {
	workload string
	span
}

func (s *disruptions) add(record history.Record) {
	switch r := record.(type) {
	case *history.WatchCall:
		if r.Create != nil {
			w := watcher{r.Client, r.Create.Key}
			s.watched, s.streams[r.Stream] = true, stream{w, r.Workload, r.Slow, r.Time, cmp.Or(s.heard[w], r.Time)}
		}
	case *history.WatchAnswer:
		st := s.streams[r.Stream]
		if r.Canceled && r.CompactRevision > 0 || r.Status == http.StatusGone {
			s.relists = append(s.relists, disruption{st.workload, span{st.heard, r.Time + 1}})
		}
		if !r.Created {
			st.heard = r.Time
			s.streams[r.Stream] = st
		}
	case *history.WatchEnd:
		s.heard[s.streams[r.Stream].watcher] = s.streams[r.Stream].heard
		delete(s.streams, r.Stream)
	case *history.Leadership:
		if r.Lost {
			s.lostLocks = append(s.lostLocks, disruption{r.Workload, span{cmp.Or(r.Renewed, r.Time), r.Time + 1}})
		}
	}
}

// reportAll sets the counts of the whole run, the API servers' own watches included.
func (s *disruptions) reportAll(m Metrics, w window, workloads []*workload) {
	if s.watched && len(w) > 0 {
		m["relists"] = countIn(s.relists, w, func(disruption) bool { return true })
	}
	if slices.ContainsFunc(workloads, func(one *workload) bool { return one.Locks > 0 }) && len(w) > 0 {
		m["leaderships-lost"] = countIn(s.lostLocks, w, func(disruption) bool { return true })
	}
}

func (s *disruptions) reportWorkload(m Metrics, w window, plan history.Workload) {
	own := func(e disruption) bool { return e.workload == plan.Name }
	if plan.Watchers > 0 && len(w) > 0 {
		m["relists"] = countIn(s.relists, w, own)
	}
	if plan.Locks > 0 && len(w) > 0 {
		m["leaderships-lost"] = countIn(s.lostLocks, w, own)
	}
}

func countIn(events []disruption, w window, counts func(disruption) bool) (n float64) {
	for _, e := range events {
		if w.overlaps(e.span) && counts(e) {
			n++
		}
	}
	return n
}
