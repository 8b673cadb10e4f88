package results

import (
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// Histograms hold nanoseconds, as the tools that read latency.hlog expect.
	longestWait       = 24 * time.Hour
	significantDigits = 3
)

// distribution is a histogram of durations. The zero value is empty.
type distribution struct {
	// histogram is sparse, since a run has one for each workload and second.
	histogram *hdr.PackedHistogram
	count     int64
	longest   time.Duration
}

func newHistogram() *hdr.PackedHistogram {
	return hdr.NewPacked(1, int64(longestWait), significantDigits)
}

func (d *distribution) add(v time.Duration) {
	if d.histogram == nil {
		d.histogram = newHistogram()
	}
	// Only a value out of range is an error.
	_ = d.histogram.RecordValue(int64(min(max(v, 0), longestWait)))
	d.count++
	d.longest = max(d.longest, v)
}

func (d *distribution) merge(other *distribution) {
	if other.count == 0 {
		return
	}
	if d.histogram == nil {
		d.histogram = newHistogram()
	}
	d.histogram.Merge(other.histogram)
	d.count += other.count
	d.longest = max(d.longest, other.longest)
}

// rankOf is the position, from 1, of a quantile among n values in order. It rounds
// up, so that no more than the stated share lies above the quantile.
func rankOf(perMille, n int64) int64 { return (perMille*n + 999) / 1000 }

// at returns the value of a rank from 1 to d.count, rounded up to its bucket's top.
func (d *distribution) at(rank int64) time.Duration {
	if rank >= d.count {
		return d.longest
	}
	// The library rounds a percentile to the nearest rank, which this one is exactly.
	top := d.histogram.ValueAtPercentile(100 * float64(rank) / float64(d.count))
	return min(time.Duration(top), d.longest)
}

func (d *distribution) quantile(perMille int64) time.Duration { return d.at(rankOf(perMille, d.count)) }

// report sets name.p50 and the other quantiles, unless d is empty.
func (d *distribution) report(m Metrics, name string) {
	if d.count == 0 {
		return
	}
	for _, q := range quantiles {
		m[name+"."+q.name] = d.quantile(q.perMille).Seconds()
	}
}

func (d *distribution) quantiles() *Quantiles {
	if d.count == 0 {
		return nil
	}
	return &Quantiles{
		P50: d.quantile(500).Seconds(), P90: d.quantile(900).Seconds(), P99: d.quantile(990).Seconds(),
		P999: d.quantile(999).Seconds(), Max: d.longest.Seconds(),
	}
}
