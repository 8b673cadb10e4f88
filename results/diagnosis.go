package results

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/diagnose"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// Diagnosis is what a cluster's status and metrics showed while it was watched.
type Diagnosis struct {
	// Version is the version of the format, as in Result.
	Version int       `json:"version"`
	Tool    string    `json:"tool"`
	Started time.Time `json:"started"`
	// Watched is in seconds.
	Watched  float64   `json:"watched"`
	Cluster  Cluster   `json:"cluster"`
	Findings []Finding `json:"findings"`
	// UnjudgedFindings also has a finding that was raised for one member and not judged for another.
	UnjudgedFindings []UnjudgedFinding `json:"unjudgedFindings"`
	// DisksSeen says that the disk timings of every member that was asked could be read.
	DisksSeen bool `json:"disksSeen"`
	// Notices says what could not be read, and what could therefore not be judged.
	Notices []Notice `json:"notices"`
}

// Diagnose makes the findings of a history that has samples but no traffic. They count
// from PhaseLoad on, and a member of its Cluster that has no sample is down.
func Diagnose(records history.Records) (*Diagnosis, error) {
	line, err := timeline.Read(records)
	if err != nil {
		return nil, err
	}
	if line.Cluster == nil {
		return nil, errors.New("the history describes no cluster")
	}
	run := metrics.NewRun(traffic.New(line), checker.Report{})
	d := diagnose.Examine(run, nil, true)
	out := &Diagnosis{
		Version: formatVersion, Tool: line.Header.Tool, Started: line.Header.Started,
		Watched: line.Measured.Length().Seconds(), Cluster: *describeCluster(run),
		Findings: d.Findings(), UnjudgedFindings: d.Unjudged(), Notices: []Notice{},
		// A member that turned the observer away is not among the cluster's.
		DisksSeen: !line.Noticed("no-answer") && d.SeesDisks(),
	}
	for _, n := range line.Notices {
		out.Notices = append(out.Notices, Notice{n.ID, n.Text})
	}
	out.Notices = append(out.Notices, notJudged(out.UnjudgedFindings)...)
	return out, nil
}

// notJudged has one notice for each reason.
func notJudged(findings []UnjudgedFinding) (notices []Notice) {
	ids := map[string][]string{}
	for _, f := range findings {
		ids[f.Why] = append(ids[f.Why], string(f.ID))
	}
	for _, f := range findings {
		if same := ids[f.Why]; same[0] == string(f.ID) {
			summary := fmt.Sprintf("Not judged: %s, since %s.", NamesOf(same...), f.Why)
			notices = append(notices, Notice{"not-judged", summary})
		}
	}
	return notices
}

// addFindings completes a result that has all its other figures.
func (r *Result) addFindings(d *diagnose.Diagnoser) {
	r.Findings = d.Findings()
	r.UnjudgedFindings = slices.DeleteFunc(d.Unjudged(), func(u UnjudgedFinding) bool { return r.HasFinding(u.ID) })
	d.Report(r.Metrics, "", "")
	for _, m := range r.Cluster.Members {
		d.Report(m.Metrics, "", m.Name)
	}
	for _, w := range r.Workloads {
		d.Report(w.Metrics, w.Name, "")
	}
}

// HasFinding says whether a finding was raised, on either cluster.
func (r *Result) HasFinding(id FindingID) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.ID == id })
}

// OwnLimit gives the finding which says that the machine, the harness or a workload's own
// queue was the limit, on either cluster. It is nil if the figures are etcd's.
func (r *Result) OwnLimit() *Finding {
	for i := range r.Findings {
		if f := &r.Findings[i]; diagnose.IsOwnLimit(f.ID) {
			return f
		}
	}
	return nil
}
