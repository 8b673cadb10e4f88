package diagnose

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/quantile"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/units"
)

// A leak or a drift is a rise that goes on under a load that does not. So its rule takes the
// steady state less the faults, cuts that into parts, and gives each part one level, which a
// burst does not move. A rise that goes on to the end raises the finding. Any other rise may be
// a leak that has paused or a cache that has filled, and is not judged.

const (
	leastParts, mostParts = 4, 16
	// A part lasts for shortestPart or two compactions, and has leastReadings. There are more than
	// leastParts only if each has ampleReadings.
	shortestPart                 = 20 * time.Second
	leastReadings, ampleReadings = 3, 10
	// aftermath is how long a cluster gets to elect a leader and catch up after a fault.
	aftermath = 5 * time.Second
)

// expects says whether the scenario bounds a finding or its metric. The findings of this file
// apply only then, since most runs are too short for them, and would never be judged in full.
func (d *Diagnoser) expects(id FindingID, metric string) bool {
	return slices.ContainsFunc(d.line.Header.Expectations, func(e history.Expectation) bool {
		return e.Metric == id.metric() || e.Metric == metric
	})
}

// A steadyState is the time in which nothing should grow any more.
type steadyState struct {
	timeline.Span
	// part is the least length of one.
	part time.Duration
	// disturbed has the faults with their aftermath.
	disturbed timeline.Window
}

// steadyState begins once the first objects have expired, and have been compacted away.
func (d *Diagnoser) steadyState() (steadyState, gap) {
	compaction := d.line.Cluster.Compaction
	if compaction == 0 {
		return steadyState{}, "the run does not compact, so it has no steady state"
	}
	steady := steadyState{Span: d.watched, part: max(shortestPart, 2*compaction)}
	for _, w := range d.run.Workloads {
		if w.Growth == nil {
			return steady, gap(fmt.Sprintf("the traffic of %s changes over time, so there is no steady state", w.Name))
		}
		life := w.TTL
		if plane := d.line.ControlPlane; life > 0 && w.ViaAPI() && plane != nil {
			life = plane.EventTTL
		}
		if life > 0 {
			// A shared lease lasts that much longer than its objects should.
			life += min(max(life/20, time.Second), time.Minute)
		}
		steady.Start = max(steady.Start, w.Active.Start+life+2*compaction)
		steady.End = min(steady.End, w.Active.End)
	}
	if least := leastParts * steady.part; steady.Length() < least {
		start := (steady.Start - d.line.Load.Start).Round(time.Second)
		return steady, gap(fmt.Sprintf("the steady state begins at %s, and all workloads must go on for %s more; "+
			"raise duration", units.FormatDuration(start), units.FormatDuration(least)))
	}
	var rounds []timeline.Span
	for _, r := range d.line.Rounds {
		rounds = append(rounds, r.Widened(0, aftermath))
	}
	steady.disturbed = timeline.NewWindow(rounds...)
	return steady, judged
}

// A trend is the levels of a value in equal parts of some time.
type trend struct {
	parts  []timeline.Span
	levels []float64
	// noise is a difference between two levels that chance alone hardly gives.
	noise float64
}

// trendOf makes as many parts as it can, each with enough readings and with full true of it. A
// level is the reading below which the given share of them lie.
func trendOf(readings []reading, over steadyState, share float64, full func(timeline.Span) bool) (trend, bool) {
	for count := min(over.Length()/over.part, mostParts); count >= leastParts; count-- {
		var t trend
		var noises []float64
		length := over.Length() / count
		for i := range int(count) {
			start := over.Start + time.Duration(i)*length
			part := timeline.Between(start, start+length)
			values := valuesIn(readings, part)
			if len(values) < leastReadings || len(values) < ampleReadings && count > leastParts || !full(part) {
				break
			}
			t.parts = append(t.parts, part)
			t.levels = append(t.levels, quantile.Of(values, share))
			spread := quantile.Of(values, 0.75) - quantile.Of(values, 0.25)
			// That is about four standard errors of the difference.
			noises = append(noises, 4*spread/math.Sqrt(float64(len(values))))
		}
		if len(t.parts) == int(count) {
			t.noise = quantile.Median(noises)
			return t, true
		}
	}
	return trend{}, false
}

func valuesIn(readings []reading, s timeline.Span) (values []float64) {
	for _, r := range readings[timeline.IndexAfter(readings, s.Start-1):timeline.IndexAfter(readings, s.End-1)] {
		values = append(values, r.value)
	}
	return values
}

func (t trend) last() int { return len(t.levels) - 1 }

func (t trend) lowest() int { return slices.Index(t.levels, slices.Min(t.levels)) }

// rise is how far the last level lies above that of a part.
func (t trend) rise(from int) float64 { return t.levels[t.last()] - t.levels[from] }

// since is the time from the start of a part to the end of the last.
func (t trend) since(from int) timeline.Span {
	return timeline.Between(t.parts[from].Start, t.parts[t.last()].End)
}

// A tolerance is the rise that does not count: a share of the earlier level, or an amount if that is more.
type tolerance struct{ share, amount float64 }

func (allowed tolerance) at(level float64) float64 { return max(allowed.share*level, allowed.amount) }

func (t trend) rose(from int, allowed tolerance) bool {
	return t.rise(from) > max(allowed.at(t.levels[from]), t.noise)
}

// blurred says that the noise could hide several times the rise that counts.
func (t trend) blurred(allowed tolerance) bool { return t.noise > 4*allowed.at(t.levels[t.lowest()]) }

// keptRising finds the first part since which the level rose, and did so in each third of the time.
func (t trend) keptRising(allowed tolerance) (from int, found bool) {
	const thirds = leastParts - 1
	for from := 0; from+thirds <= t.last(); from++ {
		mark := func(third int) float64 { return t.levels[from+(t.last()-from)*third/thirds] }
		least := t.rise(from) / thirds / 4
		if t.rose(from, allowed) && min(mark(1)-mark(0), mark(2)-mark(1), mark(3)-mark(2)) >= least {
			return from, true
		}
	}
	return 0, false
}
