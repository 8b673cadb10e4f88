// Package results turns the history of a run into its figures and its outcome.
//
// Evaluate is a pure function of the history and the checker's report, so a saved
// run gives the same result on any machine. Diagnose makes only the findings, from a
// history that has only samples. Catalog lists the metrics.
//
// The inner packages do the work, each from those before it:
//
//	timeline  phases, faults, and what the members said
//	traffic   what the workloads did, added up for each window
//	metrics   the named figures, and the verdicts on expectations
//	forecast  where the database's size is heading
//	diagnose  the findings
//	effects   which of those a planned fault explains
//
// This package puts their answers into a Result. All that keeps a run from passing
// becomes a typed Reason, and Result.decide alone turns those into the Outcome.
package results

import (
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/diagnose"
	"github.com/etcdbench/etcdbench/results/internal/forecast"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// Parts of a Result, each of which belongs to the package that works it out.
type (
	// Metrics holds values by their names in Catalog. A metric with no samples is
	// absent, so a reader must not take a missing one for zero.
	Metrics = metrics.Metrics
	// Metric describes one figure.
	Metric = metrics.Metric
	// Unit is what a metric's value counts.
	Unit = metrics.Unit
	// Bucket is the range in which a percentile of one of etcd's histograms lies.
	Bucket = metrics.Bucket
	// DiskLimit is the limit behind a metric such as disk.iops.used.
	DiskLimit = metrics.DiskLimit
	// Expectation is one of the scenario's expectations, judged.
	Expectation = metrics.Expectation
	// Verdict is what became of an expectation.
	Verdict = metrics.Verdict
	// Second is one step of a series.
	Second = traffic.Second
	// WorstSecond has the extremes of a step of several seconds.
	WorstSecond = traffic.WorstSecond
	// Quantiles describes a distribution of seconds.
	Quantiles = traffic.Quantiles
	// Percentile is a point on a curve of latency.
	Percentile = traffic.Percentile
	// ErrorCount is how many measured operations ended with one message.
	ErrorCount = traffic.ErrorCount
	// Finding is a cause that the measurements show.
	Finding = diagnose.Finding
	// UnjudgedFinding is a finding that was neither raised nor ruled out.
	UnjudgedFinding = diagnose.UnjudgedFinding
	// FindingID names a kind of finding. Catalog has a metric "finding.ID" for each.
	FindingID = diagnose.FindingID
	// Names is a sorted set of names that can be compared with ==.
	Names = diagnose.Names
	// Projection is where the database's size is heading.
	Projection = forecast.Projection
	// ProjectedSize is a point on the curve of a Projection.
	ProjectedSize = forecast.ProjectedSize
)

// The units of metrics, the verdicts on an expectation, and the findings that other
// packages ask for by name.
const (
	Seconds        = metrics.Seconds
	Bytes          = metrics.Bytes
	Count          = metrics.Count
	Ratio          = metrics.Ratio
	PerSecond      = metrics.PerSecond
	BytesPerSecond = metrics.BytesPerSecond

	Held      = metrics.Held
	Broken    = metrics.Broken
	NotJudged = metrics.NotJudged
	Skipped   = metrics.Skipped
)

// NamesOf leaves out repeats and empty names.
func NamesOf(names ...string) Names { return diagnose.NamesOf(names...) }

// CountsInLatency says whether an operation's time counts in latency.
func CountsInLatency(op *history.Operation) bool { return traffic.CountsInLatency(op) }

var allMetrics = slices.Concat(metrics.Catalog, diagnose.Metrics())

// Catalog lists every metric, in the order of the manual.
func Catalog() []Metric { return slices.Clone(allMetrics) }

// FindMetric looks a name up in the Catalog.
func FindMetric(name string) (Metric, bool) {
	i := slices.IndexFunc(allMetrics, func(m Metric) bool { return m.Name == name })
	if i < 0 {
		return Metric{}, false
	}
	return allMetrics[i], true
}
