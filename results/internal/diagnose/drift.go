package diagnose

import (
	"fmt"
	"sort"
	"time"

	"github.com/etcdbench/etcdbench/internal/quantile"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

const (
	latencyDrift = "latency.drift"
	// etcd is not blamed for a drift if the rest of the machine took busierHost more of the CPUs
	// by then. If it took quieterHost less than ever before, that may have hidden one.
	busierHost, quieterHost = 0.1, 0.25
)

var latencyTolerance = tolerance{share: 1, amount: 0.001}

// latencyDrift adds latency.drift to the figures, as the projection adds its own.
func (d *Diagnoser) latencyDrift() {
	t, from, doubt, drifts := d.judgeLatency()
	if doubt != judged {
		return
	}
	d.run.Figures(traffic.WholeRun).Metrics[latencyDrift] = t.rise(t.lowest())
	if !drifts {
		return
	}
	c := d.raise(findingLatencyDrift)
	c.summary = "etcd keeps getting slower under a steady load."
	c.note("Between the faults, %s. Neither other work on the machine nor the disk explains that", d.latencyRise(t, from))
	c.remedy = "Look in the report for what grew with it: the heap, the database or a member's CPU time. " +
		"A run with --set faults=null tells whether it takes the faults."
}

func needLatencyTrend(d *Diagnoser) gap {
	// This is asked many times, and a day's series is long.
	if _, measured := d.run.Figures(traffic.WholeRun).Metrics[latencyDrift]; measured {
		return judged
	}
	_, _, doubt, _ := d.judgeLatency()
	return doubt
}

// judgeLatency gives the part since which latency has drifted, or else a doubt if there is one.
func (d *Diagnoser) judgeLatency() (t trend, from int, doubt gap, drifts bool) {
	if !d.expects(findingLatencyDrift, latencyDrift) {
		return t, 0, inapplicable, false
	}
	steady, lacking := d.steadyState()
	if lacking != judged {
		return t, 0, lacking, false
	}
	t, enough := trendOf(d.calmMedians(steady), steady, 0.5, func(timeline.Span) bool { return true })
	if !enough {
		return t, 0, "too few operations came between the faults; leave more time between them", false
	}
	if !t.rose(t.lowest(), latencyTolerance) {
		return t, 0, d.mayHideDrift(t), false
	}
	if from, drifts = t.keptRising(latencyTolerance); !drifts {
		from = t.lowest()
	}
	before, after := t.parts[from], t.parts[t.last()]
	rose := gap(d.latencyRise(t, from))
	switch {
	case len(d.host) == 0:
		return t, from, rose + ", and it is not known what else the machine did", false
	case d.takenFromEtcd(after) >= d.takenFromEtcd(before)+busierHost:
		return t, from, rose + ", but other work took more of the CPUs too; use a quiet machine", false
	// A write waits for the sync under way, and then for its own.
	case 2*(d.meanSync(steady, after)-d.meanSync(steady, before)) >= t.rise(from)/2:
		return t, from, rose + ", but the disk got slower too; see whether it is shared, or has burst credits", false
	case !drifts && d.contended.Overlaps(steady.Span):
		return t, from, rose + ", but not steadily, and other work contended for the CPUs; use a quiet machine", false
	}
	return t, from, unless(drifts, rose+", but not steadily; raise duration"), drifts
}

// mayHideDrift asks for one earlier part whose latency was etcd's own, and not that of a busy machine.
func (d *Diagnoser) mayHideDrift(t trend) gap {
	last := d.takenFromEtcd(t.parts[t.last()])
	for _, part := range t.parts[:t.last()] {
		if d.takenFromEtcd(part) < last+quieterHost && 4*overlap(d.contended, part) < part.Length() {
			return unless(!t.blurred(latencyTolerance), "latency varied too much to tell; raise duration")
		}
	}
	return "other work took so much of the CPUs that it may hide a drift; use a quiet machine"
}

func (d *Diagnoser) latencyRise(t trend, from int) string {
	return fmt.Sprintf("the median latency went from %s to %s %s",
		metrics.Seconds.Format(t.levels[from]), metrics.Seconds.Format(t.levels[t.last()]), d.during(t.since(from)))
}

// calmMedians has the median of each step of the series that was mostly outside the faults.
func (d *Diagnoser) calmMedians(steady steadyState) (readings []reading) {
	length := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	for _, s := range d.run.Seconds(d.run.Workloads...) {
		start := d.line.Load.Start + length(s.Start)
		step := timeline.Between(start, start+length(s.Length))
		if s.Latency != nil && 2*overlap(steady.disturbed, step) < step.Length() {
			readings = append(readings, reading{start, s.Latency.P50})
		}
	}
	return readings
}

// overlap is the length of w within s. It does not copy w, which has thousands of spans in a day.
func overlap(w timeline.Window, s timeline.Span) (sum time.Duration) {
	first := sort.Search(len(w), func(i int) bool { return w[i].End > s.Start })
	for i := first; i < len(w) && w[i].Start < s.End; i++ {
		sum += w[i].Within(s).Length()
	}
	return sum
}

// takenFromEtcd is the share of the CPUs that went to others, to etcdbench, or to a limit.
func (d *Diagnoser) takenFromEtcd(part timeline.Span) float64 {
	sum := d.host.Total(timeline.NewWindow(part))
	used := sum.Others + sum.Stolen + sum.Harness.Ran
	return timeline.ShareOf(used, sum.Capacity) + timeline.ShareOf(sum.Throttled, sum.Length())
}

// meanSync is the seconds that a WAL fsync usually took between the faults.
func (d *Diagnoser) meanSync(steady steadyState, part timeline.Span) float64 {
	var means []float64
	for _, m := range d.members {
		for _, in := range m.Intervals(timeline.WALFsync) {
			if in.Count > 0 && part.Contains(in.End) && !steady.disturbed.Overlaps(in.Span) {
				means = append(means, in.Mean())
			}
		}
	}
	return quantile.Median(means)
}
