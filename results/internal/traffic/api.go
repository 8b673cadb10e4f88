package traffic

import (
	"net/http"
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// StatusCounts counts the HTTP statuses of errors. The zero value is empty.
type StatusCounts map[int64]int64

func (c *StatusCounts) add(code, count int64) {
	if code < http.StatusBadRequest {
		return
	}
	if *c == nil {
		*c = StatusCounts{}
	}
	(*c)[code] += count
}

// apiTraffic is what went through real API servers: the probes, and some of the workloads.
type apiTraffic struct {
	// Probes is kept like a workload, but is none of Traffic.Workloads.
	Probes      *Workload
	ProbeErrors errorCounts
	Writes      Availability
}

// ViaAPI says whether it went through real API servers.
func (w *Workload) ViaAPI() bool { return w.Via == history.ViaAPI }

// ofProbe tells a probe's call from the lists of the run's informers, which have the same purpose.
func ofProbe(r *history.Call) bool {
	return r.API && r.Purpose == history.PurposeBackground && (r.Request.Range == nil || r.Request.Range.End == "")
}

func (t *Traffic) countProbe(op *history.Operation) {
	if p := t.API.Probes; t.Timeline.Measured.Contains(op.Due) {
		t.tally(p, op)
		if op.Ending != history.Completed {
			t.API.ProbeErrors.add(op)
		}
	}
	if op.Write && !op.Unchanged {
		t.API.Writes.add(op)
	}
}

// watchStatus counts the status that ended a workload's watch, in the same windows as
// the relist that may follow.
func (t *Traffic) watchStatus(r *history.WatchAnswer, s *stream) {
	if w := t.ByName[s.Workload]; w != nil {
		t.recent.statuses = append(t.recent.statuses, endedWatch{timeline.Between(s.heard, r.Time+1), w, r.Status})
		t.recent.latest = max(t.recent.latest, s.heard, r.Time)
	}
}

// ThroughAPI lists the probes, if there were any, and the workloads that went the same way.
func (t *Traffic) ThroughAPI() []*Workload {
	if t.Timeline.ControlPlane == nil {
		return nil
	}
	all := slices.DeleteFunc(slices.Clone(t.Workloads), func(w *Workload) bool { return !w.ViaAPI() })
	if t.API.Probes.Tallies[WholeRun].Due.All > 0 {
		all = append(all, t.API.Probes)
	}
	return all
}

// APIOutages gives those that api.unavailable.total adds up.
func (t *Traffic) APIOutages(w timeline.Window) []timeline.Span {
	_, long, _ := t.API.Writes.Unavailable(w)
	return long
}

// ReadyInOutages gives, for each of the APIOutages, when any server was ready.
func (t *Traffic) ReadyInOutages(w timeline.Window) (parts []timeline.Window) {
	var anyReady timeline.Window
	for server := range t.Timeline.Readiness {
		ready, _ := t.Timeline.Readyz(server)
		anyReady = anyReady.With(ready...)
	}
	for _, outage := range t.APIOutages(w) {
		parts = append(parts, anyReady.Within(outage))
	}
	return parts
}
