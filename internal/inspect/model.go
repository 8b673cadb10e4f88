package inspect

import (
	"cmp"
	"math"
	"time"
)

// A model is all that a twin knows of a resource. It has nothing of any one object.
type model struct {
	// Its place has no prefix, which may hold anything.
	group
	objects, keyBytes int64
	// stored counts values by the class of their size.
	stored [classes]tally
	leases leaseUse
}

// A leaseUse counts the keys that are on leases, and the TTLs that are known of those.
type leaseUse struct {
	leased int64
	ttls   tally
}

func (l *leaseUse) add(lease, ttl int64) {
	if lease != 0 {
		l.leased++
	}
	if ttl > 0 {
		l.ttls.add(min(ttl, math.MaxInt32))
	}
}

func newModel(s *sum) model {
	m := model{group: *s.group, objects: int64(len(s.sizes)), keyBytes: s.live, leases: s.leases}
	m.prefix = ""
	for _, size := range s.sizes {
		m.stored[classOf(int64(size))].add(int64(size))
		m.keyBytes -= int64(size)
	}
	return m
}

// merge makes the model stand for another's keys too.
func (m *model) merge(other model) {
	m.objects += other.objects
	m.keyBytes += other.keyBytes
	m.counted, m.timed = m.counted.plus(other.counted), m.timed.plus(other.timed)
	for i := range classes {
		m.stored[i] = m.stored[i].plus(other.stored[i])
		m.updated[i], m.deleted[i] = m.updated[i].plus(other.updated[i]), m.deleted[i].plus(other.deleted[i])
	}
}

func (m writeMix) plus(other writeMix) writeMix {
	return writeMix{m.creates + other.creates, m.updates + other.updates, m.deletes + other.deletes}
}

func (m writeMix) times(factor float64) writeMix {
	return writeMix{scaled(m.creates, factor), scaled(m.updates, factor), scaled(m.deletes, factor)}
}

func (t tally) plus(other tally) tally { return tally{t.count + other.count, t.bytes + other.bytes} }

func scaled(n int64, factor float64) int64 { return int64(math.Round(float64(n) * factor)) }

// ttl is how long events last. Other keys on leases are as a rule kept alive, and get none.
func (m model) ttl() time.Duration {
	if m.path != "events" || 2*m.leases.leased <= m.objects || m.leases.ttls.count == 0 {
		return 0
	}
	// An API server asks for as much more as it shares a lease for: 5%, and at most a minute.
	granted := float64(m.leases.ttls.bytes) / float64(m.leases.ttls.count)
	return min(max(time.Duration(math.Round(max(granted/1.05, granted-60)))*time.Second, time.Second), 8760*time.Hour)
}

// A sizeClass is some of a twin's objects, of its rewrites and of its deletes.
type sizeClass struct{ size, objects, writes, deletes int64 }

// sizeClasses gives the updates of a class in which no object is or was to the nearest that
// has one, since a twin's objects keep their sizes.
func (m model) sizeClasses() (list []sizeClass) {
	var at []int
	for i := range classes {
		// The live values' own mean keeps the twin's live bytes right.
		if t := cmp.Or(m.stored[i], m.deleted[i]); t.count > 0 {
			size := max(t.bytes/t.count, 1)
			list = append(list, sizeClass{size: size, objects: m.stored[i].count, deletes: m.deleted[i].count})
			at = append(at, i)
		}
	}
	if list == nil {
		// A watch does not tell the size of what was only deleted.
		return []sizeClass{{size: 1}}
	}
	for i, t := range m.updated {
		nearest := 0
		for nearest+1 < len(at) && at[nearest+1]-i < i-at[nearest] {
			nearest++
		}
		list[nearest].writes += t.count
	}
	return list
}
