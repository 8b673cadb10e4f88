package traffic

import (
	"slices"

	"github.com/cespare/xxhash/v2"
)

// storage follows the bytes that each workload has in the database.
type storage struct {
	// keys is keyed by their hashes.
	keys    table[version]
	holders []*holder
	// total is what all hold now, and highest what they held at the peak.
	total, highest int64
	// full is set once etcd has refused a write for want of space. The peak then stays.
	full bool
	// pending has the last puts, which are looked up together. All that comes after them must flush.
	pending []pendingPut
}

type pendingPut struct {
	version
	hash uint64
}

// A holder is one workload's part of the database.
type holder struct {
	workload  string
	now, peak storedBytes
	// atPeak says that it had written anything by the peak, and written that it has in this epoch.
	atPeak, written bool
	// superseded holds the versions that only a compaction will free.
	superseded []supersededBytes
}

// version is the live version of a key, with the revision of its put.
type version struct {
	key            string
	holder         *holder
	size, revision int64
}

// supersededBytes has the revision of the change which superseded them.
type supersededBytes struct{ size, revision int64 }

// mostSuperseded bounds a holder's list. Beyond it, neighbours are freed together.
const mostSuperseded = 1 << 17

type bytesByWorkload map[string]storedBytes

type storedBytes struct{ Live, History int64 }

func (h storedBytes) Total() int64 { return h.Live + h.History }

func (h bytesByWorkload) Total() (sum int64) {
	for _, one := range h {
		sum += one.Total()
	}
	return sum
}

// Peak is what the workloads held when that was most.
func (s *storage) Peak() bytesByWorkload {
	s.flush()
	held := bytesByWorkload{}
	for _, h := range s.holders {
		if h.atPeak {
			held[h.workload] = h.peak
		}
	}
	return held
}

func (s *storage) holder(workload string) *holder {
	for _, h := range s.holders {
		if h.workload == workload {
			return h
		}
	}
	s.holders = append(s.holders, &holder{workload: workload})
	return s.holders[len(s.holders)-1]
}

func (s *storage) put(workload string, put keySize, revision int64) {
	const together = 64
	s.pending = append(s.pending, pendingPut{
		version{put.key, s.holder(workload), put.size, revision}, xxhash.Sum64String(put.key),
	})
	if len(s.pending) == together {
		s.flush()
	}
}

func (s *storage) flush() {
	for i := range s.pending {
		s.keys.fetch(s.pending[i].hash)
	}
	for i := range s.pending {
		s.store(&s.pending[i])
	}
	s.pending = s.pending[:0]
}

func (s *storage) store(put *pendingPut) {
	h, revision := put.holder, put.revision
	h.written = true
	h.now.Live += put.size
	s.total += put.size
	switch live := s.keys.add(put.hash); {
	case live.holder == nil:
		*live = put.version
	case live.revision < revision:
		live.holder.supersede(live.size, revision)
		*live = version{live.key, h, put.size, revision}
	default:
		// Its answer was overtaken by that of a later put.
		h.supersede(put.size, live.revision)
	}
	// Only a put raises the total. The peak is kept as it stood, so that a later
	// clean-up does not pass live data off as history.
	if !s.full && s.total > s.highest {
		s.highest = s.total
		for _, h := range s.holders {
			h.peak = h.now
			h.atPeak = h.written
		}
	}
}

// refuse notes that etcd has refused a write for want of space.
func (s *storage) refuse() {
	s.flush()
	s.full = true
}

// sizeOf is zero for a key that is not live.
func (s *storage) sizeOf(key string) int64 {
	s.flush()
	if live := s.keys.get(xxhash.Sum64String(key)); live != nil {
		return live.size
	}
	return 0
}

func (s *storage) remove(key string, revision int64) {
	s.flush()
	hash := xxhash.Sum64String(key)
	if live := s.keys.get(hash); live != nil && live.revision < revision {
		live.holder.supersede(live.size, revision)
		s.keys.remove(hash)
	}
}

func (h *holder) supersede(size, revision int64) {
	h.now.Live -= size
	h.now.History += size
	if len(h.superseded) == mostSuperseded {
		h.joinSuperseded()
	}
	h.superseded = append(h.superseded, supersededBytes{size, revision})
}

// joinSuperseded cuts the span of their revisions into equal parts, and leaves one entry for each.
func (h *holder) joinSuperseded() {
	const parts = mostSuperseded / 4
	first, last := h.superseded[0].revision, h.superseded[0].revision
	for _, old := range h.superseded {
		first, last = min(first, old.revision), max(last, old.revision)
	}
	joined, grain := make([]supersededBytes, parts), uint64(last-first)/parts+1
	for _, old := range h.superseded {
		part := &joined[uint64(old.revision-first)/grain]
		*part = supersededBytes{part.size + old.size, max(part.revision, old.revision)}
	}
	h.superseded = append(h.superseded[:0], joined...)
}

func (s *storage) compact(revision int64) {
	s.flush()
	for _, h := range s.holders {
		h.superseded = slices.DeleteFunc(h.superseded, func(old supersededBytes) bool {
			if old.revision <= revision {
				h.now.History -= old.size
				s.total -= old.size
			}
			return old.revision <= revision
		})
	}
}

// restore forgets all but the peak.
func (s *storage) restore() {
	s.flush()
	s.keys = table[version]{}
	s.total = 0
	for _, h := range s.holders {
		*h = holder{workload: h.workload, peak: h.peak, atPeak: h.atPeak}
	}
}
