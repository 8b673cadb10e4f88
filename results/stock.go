package results

import (
	"maps"
	"slices"
)

// stock follows the bytes that each workload has in the database.
type stock struct {
	keys map[string]stored
	// superseded holds the versions that only a compaction will free.
	superseded []stored
	now, peak  holdings
	// full is set once etcd has refused a write for want of space. The peak then stays.
	full bool
}

// stored is one version of a key. Its revision is that of its put, and once it is
// superseded, that of the change which did so.
type stored struct {
	workload       string
	size, revision int64
}

// holdings is keyed by workload.
type holdings map[string]holding

type holding struct{ live, history int64 }

func (h holding) total() int64 { return h.live + h.history }

func (h holdings) total() (sum int64) {
	for _, one := range h {
		sum += one.total()
	}
	return sum
}

func (h holdings) change(workload string, live, history int64) {
	h[workload] = holding{h[workload].live + live, h[workload].history + history}
}

func (s *stock) put(workload string, put keySize, revision int64) {
	if s.keys == nil {
		s.keys, s.now = map[string]stored{}, holdings{}
	}
	s.remove(put.key, revision)
	s.now.change(workload, put.size, 0)
	if later, overtaken := s.keys[put.key]; overtaken {
		s.supersede(stored{workload, put.size, later.revision})
	} else {
		s.keys[put.key] = stored{workload, put.size, revision}
	}
	// Only a put raises the total. The peak is kept as it stood, so that a later
	// clean-up does not pass live data off as history.
	if !s.full && s.now.total() > s.peak.total() {
		s.peak = maps.Clone(s.now)
	}
}

func (s *stock) remove(key string, revision int64) {
	if old, found := s.keys[key]; found && old.revision < revision {
		delete(s.keys, key)
		s.supersede(stored{old.workload, old.size, revision})
	}
}

func (s *stock) supersede(version stored) {
	s.now.change(version.workload, -version.size, version.size)
	s.superseded = append(s.superseded, version)
}

func (s *stock) compact(revision int64) {
	s.superseded = slices.DeleteFunc(s.superseded, func(version stored) bool {
		if version.revision <= revision {
			s.now.change(version.workload, 0, -version.size)
		}
		return version.revision <= revision
	})
}
