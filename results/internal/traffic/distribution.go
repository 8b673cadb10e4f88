package traffic

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// The buckets are those of an HdrHistogram of nanoseconds, as the tools that read latency.hlog
// expect: each doubling has 1 << bucketBits. The library's own histograms take either 300 kB
// each, or a search and an insertion for each value.
const (
	longestWait       = 24 * time.Hour
	significantDigits = 3
	bucketBits        = 10
	// buckets reaches beyond longestWait.
	buckets = 38 << bucketBits
)

func bucketOf(v time.Duration) int {
	v = min(max(v, 0), longestWait)
	shift := max(bits.Len64(uint64(v))-bucketBits-1, 0)
	return shift<<bucketBits + int(v>>shift)
}

// topOf is the longest duration in a bucket.
func topOf(bucket int) time.Duration {
	shift := max(bucket>>bucketBits-1, 0)
	return time.Duration(bucket-shift<<bucketBits+1)<<shift - 1
}

// Distribution is a histogram of durations, which takes a few bytes for each bucket that is not
// empty. The zero value is empty.
type Distribution struct {
	Count   int64
	Longest time.Duration
	// weight adds up the weights of the durations, in which ranks are counted.
	weight int64

	// packed has runs of buckets, each in order. A bucket is the varint of twice its distance from
	// the one before, plus 1 if a varint of its weight follows. A zero byte starts the next run.
	packed []byte
	// firstRun is the length of the first run.
	firstRun int
	// recent has the bucket of each duration that is not packed yet, all of which have recentWeight.
	recent       []uint16
	recentWeight int64
}

// Add counts one duration.
func (d *Distribution) Add(v time.Duration) { d.addWeighted(v, 1) }

func (d *Distribution) addWeighted(v time.Duration, weight int64) { d.addTo(bucketOf(v), v, weight) }

// leastPacked is how many durations are worth packing.
const leastPacked = 1024

func (d *Distribution) addTo(bucket int, v time.Duration, weight int64) {
	if weight != d.recentWeight || len(d.recent) >= leastPacked+len(d.packed) {
		recent := d.recent
		d.pack()
		d.recent = recent[:0]
		d.recentWeight = weight
	}
	d.recent = append(d.recent, uint16(bucket))
	d.weight += weight
	d.Count++
	d.Longest = max(d.Longest, v)
}

// Merge counts those of other as well.
func (d *Distribution) Merge(other *Distribution) {
	if other.Count == 0 {
		return
	}
	other.pack()
	if len(d.packed) == 0 {
		d.packed = slices.Clip(other.packed)
		d.firstRun = other.firstRun
	} else {
		d.packed = append(append(d.packed, 0), other.packed...)
	}
	if len(d.packed) > 8*(leastPacked+d.firstRun) {
		d.pack()
	}
	d.Count += other.Count
	d.weight += other.weight
	d.Longest = max(d.Longest, other.Longest)
}

// each yields the packed buckets with their weights.
func (d *Distribution) each(yield func(bucket int, weight int64) bool) {
	bucket := -1
	for rest := d.packed; len(rest) > 0; {
		head, n := binary.Uvarint(rest)
		rest = rest[n:]
		if head == 0 {
			bucket = -1
			continue
		}
		weight := uint64(1)
		if head&1 != 0 {
			weight, n = binary.Uvarint(rest)
			rest = rest[n:]
		}
		if bucket += int(head >> 1); !yield(bucket, int64(weight)) {
			return
		}
	}
}

// A packer adds up weights in any order. It is all zero between uses.
type packer struct {
	weights [buckets]int64
	used    [buckets / 64]uint64
	text    []byte
}

var packers = sync.Pool{New: func() any { return new(packer) }}

func (p *packer) add(bucket int, weight int64) {
	p.weights[bucket] += weight
	p.used[bucket>>6] |= 1 << (bucket & 63)
}

// pack leaves all in one run, in new memory, since others may share the old.
func (d *Distribution) pack() {
	if len(d.recent) == 0 && len(d.packed) == d.firstRun {
		return
	}
	p := packers.Get().(*packer)
	defer packers.Put(p)
	for bucket, weight := range d.each {
		p.add(bucket, weight)
	}
	for _, bucket := range d.recent {
		p.add(int(bucket), d.recentWeight)
	}
	text, last := p.text[:0], -1
	for i := range p.used {
		for ; p.used[i] != 0; p.used[i] &= p.used[i] - 1 {
			bucket := i<<6 + bits.TrailingZeros64(p.used[i])
			if head, weight := uint64(bucket-last)<<1, p.weights[bucket]; weight == 1 {
				text = binary.AppendUvarint(text, head)
			} else {
				text = binary.AppendUvarint(binary.AppendUvarint(text, head|1), uint64(weight))
			}
			p.weights[bucket] = 0
			last = bucket
		}
	}
	p.text = text
	d.packed = slices.Clip(slices.Clone(text))
	d.firstRun = len(text)
	d.recent = nil
}

// RankOf is the position, from 1, of a quantile among n values in order. It rounds
// up, so that no more than the stated share lies above the quantile.
func RankOf(perMille, n int64) int64 { return (perMille*n + 999) / 1000 }

// at returns the value of a rank from 1 to d.weight, rounded up to its bucket's top.
func (d *Distribution) at(rank int64) time.Duration {
	if rank < d.weight {
		d.pack()
		for bucket, weight := range d.each {
			if rank -= weight; rank <= 0 {
				return min(topOf(bucket), d.Longest)
			}
		}
	}
	return d.Longest
}

// AddLog counts each latency in the text of a LatencyLog. Longest is then the top of a bucket.
func (d *Distribution) AddLog(text []byte) error {
	for line := range bytes.Lines(text) {
		if !bytes.HasPrefix(line, []byte("Tag=")) {
			continue
		}
		h, err := hdr.DecodePacked(bytes.TrimSpace(line[bytes.LastIndexByte(line, ',')+1:]))
		if err != nil {
			return err
		}
		one := Distribution{Count: h.TotalCount(), weight: h.TotalCount(), Longest: time.Duration(h.Max())}
		h.ForEachBucket(func(value, count int64) bool {
			// Each is a run of its own.
			one.packed = binary.AppendUvarint(append(one.packed, 0), uint64(bucketOf(time.Duration(value))+1)<<1|1)
			one.packed = binary.AppendUvarint(one.packed, uint64(count))
			return true
		})
		d.Merge(&one)
	}
	return nil
}

// Quantile rounds up to the top of a bucket, and is zero if d is empty.
func (d *Distribution) Quantile(perMille int64) time.Duration {
	return d.at(RankOf(perMille, d.weight))
}

func (d *Distribution) quantiles() *Quantiles {
	if d.Count == 0 {
		return nil
	}
	q := &Quantiles{Max: d.Longest.Seconds()}
	// One walk finds them all, since each second of an hour has its own.
	wanted := []struct {
		perMille int64
		into     *float64
	}{{500, &q.P50}, {900, &q.P90}, {990, &q.P99}, {999, &q.P999}}
	var below int64
	d.pack()
	for bucket, weight := range d.each {
		for below += weight; len(wanted) > 0 && RankOf(wanted[0].perMille, d.weight) <= below; wanted = wanted[1:] {
			if *wanted[0].into = q.Max; RankOf(wanted[0].perMille, d.weight) < d.weight {
				*wanted[0].into = min(topOf(bucket), d.Longest).Seconds()
			}
		}
	}
	return q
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
		points = append(points, Percentile{oneIn, d.at(max(d.weight-int64(float64(d.weight)/oneIn), 1)).Seconds()})
	}
	return append(points, Percentile{n, d.Longest.Seconds()})
}
