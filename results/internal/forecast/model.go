package forecast

import (
	"math"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// A model of the database holds every record that was written, but
// for those that had been replaced or had expired by the revision of the last
// compaction. Its times are seconds from the start of the load.
type model struct {
	sources []source
	// interval is the compactor's, or zero, and lead is how long before the load its
	// last tick came.
	interval, lead float64
	// end is that of the load, and size and inUse are the database's then.
	end, size, inUse float64
	// slack is the free bytes that the file had even when it had to grow: pages that a
	// commit has replaced, and gaps too short for a record.
	slack float64
	// scale turns the model's bytes into those that were measured.
	scale float64
}

// A source is one workload in a model.
type source struct {
	*traffic.Volume
	end float64
	// rate is the bytes a second that it writes after the end, and record the mean
	// bytes of one write.
	rate, record float64
	// growth is the share of its writes that add an object.
	growth float64
	// life is how long a record lasts at most, or zero if none expires.
	life float64
	// tombstone is what the expiry of a record adds, and holding the share of the
	// written bytes that the added objects keep from being freed.
	tombstone, holding float64
}

func newSource(v *traffic.Volume, growth float64, expires bool, end float64) source {
	s := source{Volume: v, end: end, growth: growth, holding: growth}
	if v.Puts == 0 {
		return s
	}
	s.record = (v.Population + v.UpTo(len(v.Bytes))) / v.Puts
	if s.record < traffic.PageSize/2 {
		// Small records share a page, which is not free while others of them are left.
		s.holding += growth * (1 - growth) / 2
	}
	if expires && v.Leased > 0 {
		const expiryLag = 0.25
		s.life = v.Lives/v.Leased + expiryLag
		s.tombstone = traffic.Footprint(int64(v.KeyBytes/v.Puts)) / s.record
	}
	return s
}

func (s *source) writtenBy(at float64) float64 {
	return s.Written(min(at, s.end), s.end) + s.rate*max(at-s.end, 0)
}

// expiredBy gives the bytes of the records whose leases have run out by then, as if
// each still was its key's last.
func (s *source) expiredBy(at, share float64) float64 {
	if s.life == 0 || at < s.life {
		return 0
	}
	return s.Population + share*s.writtenBy(at-s.life)
}

// stored gives its bytes at a time when what was dead at compacted is gone.
func (s *source) stored(at, compacted float64) float64 {
	tombstones := s.tombstone * (s.expiredBy(at, s.growth) - s.expiredBy(compacted, s.growth))
	dead := (1-s.holding)*s.writtenBy(compacted) + s.expiredBy(compacted, s.holding)
	return s.Population + s.writtenBy(at) + tombstones - dead
}

// compactionLag is about how long the pages take to become free after the compactor's tick.
const compactionLag = 0.2

// ticks counts the compactor's ticks that have had their effect.
func (m *model) ticks(at float64) float64 {
	if m.interval == 0 {
		return 0
	}
	return math.Floor(max(at+m.lead-compactionLag, 0) / m.interval)
}

// stored gives the model's bytes after so many ticks. Each compacts up to the one before.
func (m *model) stored(at, ticks float64) float64 {
	var sum float64
	for i := range m.sources {
		sum += m.sources[i].stored(at, max((ticks-1)*m.interval-m.lead, 0))
	}
	return sum
}

// peak gives the bytes that are needed at a time after the end, or just before the last
// compaction if they were more then.
func (m *model) peak(at float64) float64 {
	ticks := m.ticks(at)
	most := m.stored(at, ticks)
	if ticks > m.ticks(m.end) {
		most = max(most, m.stored(ticks*m.interval-m.lead+compactionLag, ticks-1))
	}
	slack := m.slack
	if ticks > max(m.ticks(m.end), 1) {
		slack = max(slack, m.moved())
	}
	return m.inUse + slack + m.scale*(most-m.stored(m.end, m.ticks(m.end)))
}

// moved is the bytes that one batch of a compaction writes before it frees any: it
// copies the records that stay out of the leaves that lose one, with their neighbours.
func (m *model) moved() float64 {
	const batch = 1000
	var bytes, records float64
	for _, s := range m.sources {
		if s.rate > 0 && s.record > 0 {
			bytes += s.rate * m.interval * min(4*s.growth*(1-s.growth), 1)
			records += s.rate * m.interval / s.record
		}
	}
	return bytes * batch / max(records, batch)
}

// trend is the bytes a second by which the database grows for ever.
func (m *model) trend() float64 {
	var sum float64
	for _, s := range m.sources {
		switch {
		case m.interval == 0:
			sum += s.rate
		case s.life == 0:
			sum += s.rate * s.holding
		}
	}
	return m.scale * sum
}

// settled is a time from which only the trend is left.
func (m *model) settled() float64 {
	var life float64
	for _, s := range m.sources {
		life = max(life, s.life)
	}
	return m.end + life + 3*m.interval + compactionLag
}

// sizeAt gives the size of the file, which never shrinks by itself.
func (m *model) sizeAt(at float64) float64 {
	size := max(m.size, m.peak(at))
	// The use can fall for good only where a source's first or last records go.
	for _, s := range m.sources {
		for _, turn := range []float64{m.end, s.life, s.life + m.end} {
			for ticks := range 4 {
				if when := turn + float64(ticks)*m.interval; m.end <= when && when < at {
					size = max(size, m.peak(when))
				}
			}
		}
	}
	return size
}

// reaches gives the first time at which the file has a size that it will have by limit.
func (m *model) reaches(size, limit float64) float64 {
	early, late := m.end, limit
	if m.size >= size {
		return early
	}
	for range 64 {
		if middle := (early + late) / 2; m.sizeAt(middle) >= size {
			late = middle
		} else {
			early = middle
		}
	}
	return late
}

// calibrate sets the scale from how the bytes in use rose with the model's, in the
// stretches between compactions. It is a least-squares fit that starts out from 1,
// where it stays if little was written.
func (m *model) calibrate(samples []timeline.Status, start time.Duration, breaks timeline.Window) {
	const prior = 256 << 10
	covariance, variance := float64(prior*prior), float64(prior*prior)
	var n, x, y, xx, xy float64
	endStretch := func() {
		if n > 0 {
			covariance, variance = covariance+xy-x*y/n, variance+xx-x*x/n
		}
		n, x, y, xx, xy = 0, 0, 0, 0, 0
	}
	var firstModel, firstUse float64
	for i, s := range samples {
		since := timeline.Between(samples[max(i-1, 0)].Time, s.Time+1)
		if breaks.Overlaps(since) {
			endStretch()
			continue
		}
		modelled, use := m.stored((s.Time-start).Seconds(), 0), float64(s.DBInUse)
		if n == 0 {
			firstModel, firstUse = modelled, use
		}
		modelled, use = modelled-firstModel, use-firstUse
		n, x, y, xx, xy = n+1, x+modelled, y+use, xx+modelled*modelled, xy+modelled*use
	}
	endStretch()
	m.scale = covariance / variance
}
