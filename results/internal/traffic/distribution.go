package traffic

import (
	"math"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// Histograms hold nanoseconds, as the tools that read latency.hlog expect.
	longestWait       = 24 * time.Hour
	significantDigits = 3
)

// Distribution is a histogram of durations. The zero value is empty.
type Distribution struct {
	// histogram is sparse, since a run has one for each workload and second.
	histogram *hdr.PackedHistogram
	Count     int64
	Longest   time.Duration
}

func newHistogram() *hdr.PackedHistogram {
	return hdr.NewPacked(1, int64(longestWait), significantDigits)
}

func (d *Distribution) Add(v time.Duration) {
	if d.histogram == nil {
		d.histogram = newHistogram()
	}
	// Only a value out of range is an error.
	_ = d.histogram.RecordValue(int64(min(max(v, 0), longestWait)))
	d.Count++
	d.Longest = max(d.Longest, v)
}

func (d *Distribution) Merge(other *Distribution) {
	if other.Count == 0 {
		return
	}
	if d.histogram == nil {
		d.histogram = newHistogram()
	}
	d.histogram.Merge(other.histogram)
	d.Count += other.Count
	d.Longest = max(d.Longest, other.Longest)
}

// RankOf is the position, from 1, of a quantile among n values in order. It rounds
// up, so that no more than the stated share lies above the quantile.
func RankOf(perMille, n int64) int64 { return (perMille*n + 999) / 1000 }

// at returns the value of a rank from 1 to d.count, rounded up to its bucket's top.
func (d *Distribution) at(rank int64) time.Duration {
	if rank >= d.Count {
		return d.Longest
	}
	// The library rounds a percentile to the nearest rank, which this one is exactly.
	top := d.histogram.ValueAtPercentile(100 * float64(rank) / float64(d.Count))
	return min(time.Duration(top), d.Longest)
}

func (d *Distribution) Quantile(perMille int64) time.Duration { return d.at(RankOf(perMille, d.Count)) }

func (d *Distribution) quantiles() *Quantiles {
	if d.Count == 0 {
		return nil
	}
	return &Quantiles{
		P50: d.Quantile(500).Seconds(), P90: d.Quantile(900).Seconds(), P99: d.Quantile(990).Seconds(),
		P999: d.Quantile(999).Seconds(), Max: d.Longest.Seconds(),
	}
}

// Quantiles describes a distribution of seconds.
type Quantiles struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// Percentile says that one operation in OneIn took longer than Latency, in seconds.
// The last of a curve is the slowest operation.
type Percentile struct{ OneIn, Latency float64 }

// Curve has twenty points for each tenfold of rarity.
func (d *Distribution) Curve() []Percentile {
	if d.Count == 0 {
		return nil
	}
	var points []Percentile
	n := float64(d.Count)
	for step := 0.0; math.Pow(10, step/20) < n; step++ {
		oneIn := math.Pow(10, step/20)
		points = append(points, Percentile{oneIn, d.at(max(d.Count-int64(n/oneIn), 1)).Seconds()})
	}
	return append(points, Percentile{n, d.Longest.Seconds()})
}
