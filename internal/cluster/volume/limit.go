package volume

import "time"

const (
	// pageSize is the least that a disk writes.
	pageSize = 4096
	// largestOperation is where cloud volumes split a write into several.
	largestOperation = 256 << 10
	// burst is how much idle time a limit makes up for. Without any, the real
	// disk's time and etcd's own would be lost, and the limit never reached.
	burst = 100 * time.Millisecond
)

// A bucket spreads a quantity over time. A rate of zero is no limit.
type bucket struct {
	rate float64
	// paid is when all that has been taken will have been earned.
	paid time.Time
}

// take says how long n has to wait.
func (b *bucket) take(n int64, now time.Time) time.Duration {
	if b.rate == 0 {
		return 0
	}
	if earliest := now.Add(-burst); b.paid.Before(earliest) {
		b.paid = earliest
	}
	b.paid = b.paid.Add(time.Duration(min(float64(n)/b.rate*float64(time.Second), float64(forever))))
	return min(max(b.paid.Sub(now), 0), forever)
}

// cost is what a sync flushes.
type cost struct{ bytes, operations int64 }

// add counts a stretch of a file, in whole pages.
func (c *cost) add(from, to int64) {
	if to > from {
		bytes := (to+pageSize-1)/pageSize*pageSize - from/pageSize*pageSize
		c.bytes += bytes
		c.operations += (bytes + largestOperation - 1) / largestOperation
	}
}

// A meter works out the cost of each sync from the calls before it.
type meter struct {
	// segment and position are those of the last WAL sync.
	segment  inode
	position int64
	dirty    map[inode]dirty
}

// dirty is what has been written to a database since its last sync.
type dirty struct {
	cost
	// from and to are the latest stretch, which the next write may continue. It is
	// not part of cost yet.
	from, to int64
}

func (m *meter) wrote(c *call) {
	d := m.dirty[c.inode]
	if c.offset != d.to {
		d.add(d.from, d.to)
		d.from = c.offset
	}
	d.to = c.offset + c.length
	m.dirty[c.inode] = d
}

func (m *meter) synced(c *call) (flushed cost) {
	switch d, written := m.dirty[c.inode]; {
	case !c.regular:
	case c.area == walArea:
		if c.inode == m.segment {
			flushed.add(m.position, c.position)
		}
		m.segment, m.position = c.inode, c.position
	case written:
		d.add(d.from, d.to)
		flushed = d.cost
		delete(m.dirty, c.inode)
	default:
		// A snapshot is written whole, and synced once.
		flushed.add(0, c.position)
	}
	return cost{max(flushed.bytes, pageSize), max(flushed.operations, 1)}
}
