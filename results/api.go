package results

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// apiStatuses are the HTTP statuses that have a metric of their own.
var apiStatuses = [...]struct {
	code int64
	doc  string
}{
	{http.StatusConflict, "the object had changed, or was there already, or a pod's binding met an error of etcd's"},
	{http.StatusGone, "the revision was too old"},
	{http.StatusTooManyRequests, "the server was overloaded, or its cache not ready"},
	{http.StatusInternalServerError, "mostly an error of etcd's, passed on"},
	{http.StatusGatewayTimeout, "the server gave up waiting"},
}

const otherStatuses = "api.status.other"

func statusMetric(code int64) string { return fmt.Sprint("api.status.", code) }

var apiMetrics = metricsOfAPI()

func metricsOfAPI() []Metric {
	metrics := append(ofQuantiles("api.latency", "latency through real API servers, over probes and workloads"),
		ofLoad("api.error-rate", Ratio, "Errors as a share of the probes and operations through real API servers"),
		ofLoad("api.unavailable", Seconds, "The longest time in which writes through real API servers were due and none succeeded"),
		ofLoad("api.unavailable.total", Seconds, "The sum of such times that lasted half a second or more"),
		ofLoad("api.ready-but-failing", Seconds, "The part of that sum in which an API server's /readyz said ok"),
	)
	for i := range metrics {
		metrics[i].ByWorkload = false
	}
	for _, s := range apiStatuses {
		metrics = append(metrics, ofLoad(statusMetric(s.code), Count, fmt.Sprintf("Answers of real API servers with the status %d: %s", s.code, s.doc)).on(onOperations))
	}
	return append(metrics, ofLoad(otherStatuses, Count, "Their answers with any other error status, but for an object that was not found").on(onOperations))
}

// statusCounts has a count for each of apiStatuses, and then one for the other errors.
type statusCounts [len(apiStatuses) + 1]int64

func (c *statusCounts) add(code int64) {
	for i, s := range apiStatuses {
		if s.code == code {
			c[i]++
			return
		}
	}
	if code >= http.StatusBadRequest {
		c[len(apiStatuses)]++
	}
}

func (c *statusCounts) merge(other *statusCounts) {
	for i, n := range other {
		c[i] += n
	}
}

func (c *statusCounts) report(m Metrics) {
	for i, s := range apiStatuses {
		m[statusMetric(s.code)] = float64(c[i])
	}
	m[otherStatuses] = float64(c[len(apiStatuses)])
}

// apiTraffic is what went through real API servers: the probes, and some of the workloads.
type apiTraffic struct {
	// probes is kept like a workload, but is none of traffic.workloads.
	probes      *workload
	probeErrors errorCounts
	writes      availability
}

func (w *workload) viaAPI() bool { return w.Via == history.ViaAPI }

// ofProbe tells a probe's call from the lists of the run's informers, which have the same purpose.
func ofProbe(r *history.Call) bool {
	return r.API && r.Purpose == history.PurposeBackground && (r.Request.Range == nil || r.Request.Range.End == "")
}

func (t *traffic) probe(op *history.Operation) {
	if p := t.api.probes; t.timeline.measured.contains(op.Due) {
		p.measure(op, t.windows)
		if op.Ending != history.Completed {
			t.api.probeErrors.add(op)
		}
	}
	if op.Write && !op.Unchanged {
		t.api.writes.add(op)
	}
}

// watchStatus counts the status that ended a workload's watch, in the same windows as
// the relist that may follow.
func (t *traffic) watchStatus(r *history.WatchAnswer) {
	s := t.disruptions.streams[r.Stream]
	w := t.byName[s.workload]
	if r.Status == 0 || w == nil {
		return
	}
	for i, window := range t.windows {
		if window.overlaps(span{s.heard, r.Time + 1}) {
			w.tallies[i].statuses.add(r.Status)
		}
	}
}

// throughAPI lists the probes, if there were any, and the workloads that went the same way.
func (t *traffic) throughAPI() []*workload {
	if t.timeline.controlPlane == nil {
		return nil
	}
	all := slices.DeleteFunc(slices.Clone(t.workloads), func(w *workload) bool { return !w.viaAPI() })
	if t.api.probes.tallies[wholeRun].due.all > 0 {
		all = append(all, t.api.probes)
	}
	return all
}

// reportAPI sets the figures of what users felt in one of t.windows.
func (t *traffic) reportAPI(f *figures, window int) {
	parts, w := t.throughAPI(), t.windows[window]
	if len(parts) == 0 || len(w) == 0 {
		return
	}
	f.api = &tally{}
	for _, part := range parts {
		f.api.merge(&part.tallies[window])
	}
	f.api.latency().report(f.metrics, "api.latency")
	f.api.statuses.report(f.metrics)
	if due := f.api.due.all; due > 0 {
		f.metrics["api.error-rate"] = float64(f.api.errors) / float64(due)
	}
	longest, total, observed := t.api.writes.unavailable(w)
	if !observed {
		return
	}
	f.metrics["api.unavailable"], f.metrics["api.unavailable.total"] = longest.Seconds(), total.Seconds()
	if len(t.timeline.readiness) > 0 {
		var sum time.Duration
		for _, ready := range t.readyInOutages(w) {
			sum += ready.length()
		}
		f.metrics["api.ready-but-failing"] = sum.Seconds()
	}
}

// apiOutages gives those that api.unavailable.total adds up.
func (t *traffic) apiOutages(w window) []span {
	return slices.DeleteFunc(slices.Collect(t.api.writes.outagesIn(w)), func(s span) bool { return s.length() < leastOutage })
}

// readyInOutages gives, for each of the apiOutages, when any server was ready.
func (t *traffic) readyInOutages(w window) (parts []window) {
	var anyReady window
	for server := range t.timeline.readiness {
		ready, _ := t.timeline.readyz(server)
		anyReady = anyReady.with(ready...)
	}
	for _, outage := range t.apiOutages(w) {
		parts = append(parts, anyReady.within(outage))
	}
	return parts
}

// readyz says when a server was ready and when it was not. It is ready from an answer
// of ok until the sending of the next check that got none, and its last word stands to
// the end of the load.
func (t *timeline) readyz(server string) (ready, unready window) {
	checks := slices.SortedStableFunc(slices.Values(t.readiness[server]), func(a, b history.Readiness) int { return cmp.Compare(a.Sent, b.Sent) })
	from := func(check history.Readiness) time.Duration {
		if check.Ready {
			return check.Time
		}
		return check.Sent
	}
	for i, check := range checks {
		held := span{from(check), max(check.Time, t.load.end)}
		if i+1 < len(checks) {
			held.end = from(checks[i+1])
		}
		if check.Ready {
			ready = append(ready, held)
		} else {
			unready = append(unready, held)
		}
	}
	return newWindow(ready...), newWindow(unready...)
}

func (t *traffic) describeControlPlane() *ControlPlane {
	c := t.timeline.controlPlane
	if c == nil {
		return nil
	}
	probes := &t.api.probes.tallies[wholeRun]
	out := &ControlPlane{
		Version: c.Version, Servers: append([]history.APIServer{}, c.Servers...),
		Probes: probes.due.all, FailedProbes: probes.errors, ProbeErrors: t.api.probeErrors.commonest(),
		Controllers: c.Controllers, Components: t.timeline.componentEvents(),
	}
	var parts []*series
	for _, w := range t.throughAPI() {
		parts = append(parts, w.series)
	}
	out.Series = secondsOf(t.timeline, parts...)
	return out
}
