package traffic

import (
	"cmp"
	"net/http"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// disruptions counts what a control plane suffers though no request failed: a watch
// that has to start again from a list, and a component that loses its lock.
type disruptions struct {
	// Watched is set once any watch was opened, and streams holds the open ones.
	Watched bool
	streams map[uint64]stream
	// heard holds, for each watcher whose stream has ended, its last news.
	heard map[watcher]time.Duration
	// Each event has the workload that it befell, or none.
	Relists, LostLocks []disruption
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
	timeline.Span
}

func (s *disruptions) add(record history.Record) {
	switch r := record.(type) {
	case *history.WatchCall:
		if r.Create != nil {
			w := watcher{r.Client, r.Create.Key}
			s.Watched = true
			s.streams[r.Stream] = stream{w, r.Workload, r.Slow, r.Time, cmp.Or(s.heard[w], r.Time)}
		}
	case *history.WatchAnswer:
		st := s.streams[r.Stream]
		if r.Canceled && r.CompactRevision > 0 || r.Status == http.StatusGone {
			s.Relists = append(s.Relists, disruption{st.workload, timeline.Between(st.heard, r.Time+1)})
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
			s.LostLocks = append(s.LostLocks, disruption{r.Workload, timeline.Between(cmp.Or(r.Renewed, r.Time), r.Time+1)})
		}
	}
}

// DisruptionsIn counts those that touch w and befell a workload. With no name it counts all,
// those of the API servers' own watches too.
func DisruptionsIn(events []disruption, w timeline.Window, workload string) (n float64) {
	for _, e := range events {
		if w.Overlaps(e.Span) && (workload == "" || e.workload == workload) {
			n++
		}
	}
	return n
}
