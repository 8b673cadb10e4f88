package traffic

import (
	"maps"
	"slices"
)

// storage follows the bytes that each workload has in the database.
type storage struct {
	keys map[string]version
	// superseded holds the versions that only a compaction will free.
	superseded []version
	now, Peak  bytesByWorkload
	// full is set once etcd has refused a write for want of space. The peak then stays.
	full bool
}

// version is one version of a key. Its revision is that of its put, and once it is
// superseded, that of the change which did so.
type version struct {
	workload       string
	size, revision int64
}

// bytesByWorkload is keyed by workload.
type bytesByWorkload map[string]storedBytes

type storedBytes struct{ Live, History int64 }

func (h storedBytes) Total() int64 { return h.Live + h.History }

func (h bytesByWorkload) Total() (sum int64) {
	for _, one := range h {
		sum += one.Total()
	}
	return sum
}

func (h bytesByWorkload) change(workload string, live, history int64) {
	h[workload] = storedBytes{h[workload].Live + live, h[workload].History + history}
}

func (s *storage) put(workload string, put keySize, revision int64) {
	if s.keys == nil {
		s.keys, s.now = map[string]version{}, bytesByWorkload{}
	}
	s.remove(put.key, revision)
	s.now.change(workload, put.size, 0)
	if later, overtaken := s.keys[put.key]; overtaken {
		s.supersede(version{workload, put.size, later.revision})
	} else {
		s.keys[put.key] = version{workload, put.size, revision}
	}
	// Only a put raises the total. The peak is kept as it stood, so that a later
	// clean-up does not pass live data off as history.
	if !s.full && s.now.Total() > s.Peak.Total() {
		s.Peak = maps.Clone(s.now)
	}
}

func (s *storage) remove(key string, revision int64) {
	if old, found := s.keys[key]; found && old.revision < revision {
		delete(s.keys, key)
		s.supersede(version{old.workload, old.size, revision})
	}
}

func (s *storage) supersede(version version) {
	s.now.change(version.workload, -version.size, version.size)
	s.superseded = append(s.superseded, version)
}

func (s *storage) compact(revision int64) {
	s.superseded = slices.DeleteFunc(s.superseded, func(version version) bool {
		if version.revision <= revision {
			s.now.change(version.workload, 0, -version.size)
		}
		return version.revision <= revision
	})
}
