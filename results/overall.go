package results

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Overall gives the metrics of the whole run: those of its only cluster, or of both together.
func (r *Result) Overall() Metrics {
	if r.Events == nil {
		return r.Metrics
	}
	if r.Combined != nil {
		return r.Combined
	}
	return r.combine()
}

// combine counts the load of both clusters as one. Any other metric is the worse
// cluster's, as a cluster's is its worst member's. Percentiles do not add up, so the
// latency is absent unless both results still have their histograms.
func (r *Result) combine() Metrics {
	main, events := r.Metrics, r.Events.Metrics
	sums := []string{
		"operations", "writes", "conflicts", "errors", "offered", "offered.writes", "throughput", "throughput.writes",
	}
	both := Metrics{}
	maps.Copy(both, main)
	for name, value := range events {
		switch own, present := main[name]; {
		case !present:
			both[name] = value
		case slices.Contains(sums, name):
			both[name] = own + value
		case name == "error-rate" && main["offered"]+events["offered"] > 0:
			both[name] = (own*main["offered"] + value*events["offered"]) / (main["offered"] + events["offered"])
		case name == "projected.quota-in", name == "voters.end":
			both[name] = min(own, value)
		default:
			both[name] = max(own, value)
		}
	}
	maps.DeleteFunc(both, func(name string, _ float64) bool { return strings.HasPrefix(name, "latency.") })
	if r.log == nil || r.Events.log == nil {
		return both
	}
	latency := distribution{histogram: newHistogram()}
	for _, interval := range slices.Concat(r.log.intervals, r.Events.log.intervals) {
		latency.histogram.Merge(interval)
	}
	latency.count = latency.histogram.TotalCount()
	latency.longest = time.Duration(max(main["latency.max"], events["latency.max"]) * float64(time.Second))
	latency.report(both, "latency")
	return both
}
