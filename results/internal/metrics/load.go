package metrics

import (
	"maps"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// reportQuantiles sets name.p50 and the others, unless d is empty.
func (m Metrics) reportQuantiles(d *traffic.Distribution, name string) {
	if d.Count == 0 {
		return
	}
	for _, q := range quantiles {
		m[name+"."+q.name] = d.Quantile(q.perMille).Seconds()
	}
}

// reportOperations sets the metrics that come from operations, which had the
// given time to come due.
func (m Metrics) reportOperations(t *traffic.Tally, length time.Duration) {
	if seconds := length.Seconds(); seconds > 0 {
		m["offered"] = float64(t.Due.All) / seconds
		m["throughput"] = float64(t.Achieved.All) / seconds
		m["offered.writes"] = float64(t.Due.Writes) / seconds
		m["throughput.writes"] = float64(t.Achieved.Writes) / seconds
	}
	if t.Due.All > 0 {
		m["errors"] = float64(t.Errors)
		m["error-rate"] = float64(t.Errors) / float64(t.Due.All)
	}
	m.reportQuantiles(t.Latency(), "latency")
}

// reportTally sets those that come from requests too.
func (m Metrics) reportTally(t *traffic.Tally, length time.Duration) {
	m.reportOperations(t, length)
	if length > 0 || t.Calls > 0 {
		m["operations"] = float64(t.Calls)
		m["writes"] = float64(t.Writes)
		m["conflicts"] = float64(t.Conflicts)
	}
	m.reportQuantiles(&t.Service, "service")
	m.reportQuantiles(&t.WatchLag, "watch-lag")
}

// reportAvailability sets name and name.total, and reports false if no write was due in w.
func (m Metrics) reportAvailability(a *traffic.Availability, w timeline.Window, name string) bool {
	longest, long, observed := a.Unavailable(w)
	if observed {
		m[name] = longest.Seconds()
		m[name+".total"] = timeline.Window(long).Length().Seconds()
	}
	return observed
}

// reportHeartbeats adds a workload's figures for one of the windows to those in m.
func (m Metrics) reportHeartbeats(w *traffic.Workload, window int) {
	h := w.Heartbeats
	if h == nil || len(h.Windows[window].Window) == 0 {
		return
	}
	g := h.Windows[window]
	m.raise("heartbeat-gap.max", g.Longest.Seconds())
	if w.Grace > 0 && w.Active.Length() >= w.Grace {
		m["nodes-lost"] += float64(len(g.Lost))
	}
}

// reportAPI sets the figures of what users felt in one of the Windows.
func (run *Run) reportAPI(f *Figures, window int) {
	parts, w := run.ThroughAPI(), run.Windows[window]
	if len(parts) == 0 || len(w) == 0 {
		return
	}
	f.api = &traffic.Tally{}
	for _, part := range parts {
		f.api.Merge(&part.Tallies[window])
	}
	f.Metrics.reportQuantiles(f.api.Latency(), "api.latency")
	f.Metrics.reportStatuses(f.api.Statuses)
	if due := f.api.Due.All; due > 0 {
		f.Metrics["api.error-rate"] = float64(f.api.Errors) / float64(due)
	}
	if f.Metrics.reportAvailability(&run.API.Writes, w, "api.unavailable") && len(run.Timeline.Readiness) > 0 {
		var sum time.Duration
		for _, ready := range run.ReadyInOutages(w) {
			sum += ready.Length()
		}
		f.Metrics["api.ready-but-failing"] = sum.Seconds()
	}
}

func (m Metrics) reportStatuses(counts traffic.StatusCounts) {
	var others int64
	for _, count := range counts {
		others += count
	}
	for _, s := range apiStatuses {
		m[statusMetric(s.code)] = float64(counts[s.code])
		others -= counts[s.code]
	}
	m[otherStatuses] = float64(others)
}

// reportDisruptions counts those of a workload, or with no name all, if it has the watches
// or the locks that they could befall.
func (run *Run) reportDisruptions(m Metrics, w timeline.Window, workload string, watches, locks bool) {
	if watches && len(w) > 0 {
		m["relists"] = traffic.DisruptionsIn(run.Disruptions.Relists, w, workload)
	}
	if locks && len(w) > 0 {
		m["leaderships-lost"] = traffic.DisruptionsIn(run.Disruptions.LostLocks, w, workload)
	}
}

// Combine counts the load of two clusters as one. Any other metric is the worse cluster's,
// as a cluster's is its worst member's. Percentiles do not add up, so the latency is absent
// unless both logs are there.
func Combine(main, events Metrics, mainLog, eventsLog *traffic.LatencyLog) Metrics {
	both := Metrics{}
	maps.Copy(both, main)
	for name, value := range events {
		own, present := main[name]
		switch combine, offered := Find(name).ofClusters, main["offered"]+events["offered"]; {
		case !present:
			both[name] = value
		case combine != nil:
			both[name] = combine(own, value)
		case name == "error-rate" && offered > 0:
			both[name] = (own*main["offered"] + value*events["offered"]) / offered
		default:
			both[name] = max(own, value)
		}
	}
	maps.DeleteFunc(both, func(name string, _ float64) bool { return strings.HasPrefix(name, "latency.") })
	if mainLog != nil && eventsLog != nil {
		longest := time.Duration(max(main["latency.max"], events["latency.max"]) * float64(time.Second))
		both.reportQuantiles(traffic.LoggedLatency(longest, mainLog, eventsLog), "latency")
	}
	return both
}
