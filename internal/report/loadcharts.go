package report

import (
	"math"
	"slices"
	"strconv"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// loadCharts shows what the clients of one cluster saw.
func (a *timeAxis) loadCharts(r *results.Result) []chart {
	var p50, p90, p99, longest, offered, achieved, errors, failed []results.Reading
	for _, s := range r.Series {
		during := func(value float64) results.Reading {
			return results.Reading{Start: s.Start, End: s.Start + s.Length, Value: value}
		}
		offered = append(offered, during(float64(s.Offered)/s.Length))
		achieved = append(achieved, during(float64(s.Achieved)/s.Length))
		errors = append(errors, during(float64(s.Errors)/s.Length))
		if s.Offered > 0 && s.Errors == s.Offered {
			failed = append(failed, during(0))
		}
		if q := s.Latency; q != nil {
			p50, p90 = append(p50, during(q.P50)), append(p90, during(q.P90))
			p99, longest = append(p99, during(q.P99)), append(longest, during(q.Max))
		}
	}
	outages := a.bands(failed)
	return []chart{
		a.plot(chart{Title: "Latency", Caption: "From when each operation was due, on a log scale." + latencyCaveats(r), Failed: outages},
			results.Seconds, logScale,
			series{name: "max", class: "faint", readings: longest}, series{name: "p99", class: "c1", readings: p99},
			series{name: "p90", class: "c2", readings: p90}, series{name: "p50", class: "c0", readings: p50}),
		a.plot(chart{Title: "Operations a second", Failed: outages}, results.Count, linearScale,
			series{name: "offered", class: "c1 broad", readings: offered},
			series{name: "achieved", class: "c0", readings: achieved, lowIsBad: true}),
		a.plot(chart{Title: "Errors a second", Failed: outages}, results.Count, linearScale, series{class: "c5", readings: errors}),
	}
}

// latencyCaveats names what would make latency look better than it was.
func latencyCaveats(r *results.Result) (text string) {
	if slices.ContainsFunc(ownWorkloads(r), func(w results.Workload) bool { return w.Clients > 0 }) {
		text += " A closed-loop workload waits for its answers, so its latency hides stalls."
	}
	if n := r.Metrics["errors"]; n > 0 {
		text += " Of the " + words.Count(n, "error") + ", those refused within a second have no latency."
	}
	return text
}

// ownWorkloads leaves out those of the events' cluster.
func ownWorkloads(r *results.Result) []results.Workload {
	return slices.DeleteFunc(slices.Clone(r.Workloads), func(w results.Workload) bool { return w.Cluster != "" })
}

// percentileChart stretches the tail, as HdrHistogram's plots do.
func percentileChart(r *results.Result) chart {
	trace := r.Trace()
	c := chart{Title: "Latency by percentile", Caption: "Each line ends at its slowest operation." + latencyCaveats(r)}
	if len(trace.Latency) == 0 {
		return chart{Title: c.Title, Caption: "No operation has a latency."}
	}
	var shown []int
	for i, curve := range trace.Workloads {
		if len(curve) > 0 {
			shown = append(shown, i)
		}
	}
	if len(shown) == 1 || len(shown) > 2*colors {
		shown = nil
	}
	var values extent
	for _, p := range slices.Concat(trace.Workloads...) {
		values.add(p.Latency)
	}
	y := logScale(values, results.Seconds)
	nines := max(int(math.Ceil(math.Log10(trace.Latency[len(trace.Latency)-1].OneIn))), 1)
	for n := 0; n <= nines; n += 1 + nines/6 {
		c.X = append(c.X, tick{At: percent(100 * float64(n) / float64(nines)), Text: percentileName(n)})
	}
	c.Y = y.ticks
	path := func(curve []results.Percentile) string {
		var p pen
		// A lone operation then shows as a dot.
		p.to(0, y.depth(curve[0].Latency))
		for _, point := range curve {
			p.to(math.Log10(point.OneIn)/float64(nines), y.depth(point.Latency))
		}
		return p.path.String()
	}
	c.draw("all", stroke{Class: "plain", Path: path(trace.Latency)})
	for n, i := range shown {
		c.draw(r.Workloads[i].Name, stroke{Class: classOf(n), Path: path(trace.Workloads[i])})
	}
	return c
}

// percentileName gives "99.9%" for three nines.
func percentileName(nines int) string {
	return strconv.FormatFloat(100-math.Pow10(2-nines), 'f', max(nines-2, 0), 64) + "%"
}
