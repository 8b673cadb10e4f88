package results

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/history"
)

// exactDigits shows a bound as it was written, without the noise of a float.
const exactDigits = 9

// judge decides an expectation on the figures of the part of the run that it names.
func judge(e history.Expectation, f figures) Expectation {
	out := judge0(e, f)
	switch {
	case out.Held:
		out.Verdict = Held
	case out.Value == nil:
		out.Verdict = NotJudged
	default:
		out.Verdict = Broken
	}
	return out
}

func judge0(e history.Expectation, f figures) Expectation {
	out := Expectation{Expectation: e}
	subject := subjectOf(e)
	i := slices.IndexFunc(catalog, func(m Metric) bool { return m.Name == e.Metric })
	if i < 0 {
		out.Summary = subject + " is not a metric that this etcdbench knows"
		return out
	}
	unit := catalog[i].Unit
	bounds := " (" + boundsOf(e, unit) + ")"
	value, present := f.metrics[e.Metric]
	if _, projected := f.metrics["projected.db-size"]; !present && projected && e.Metric == "projected.quota-in" {
		out.Held, out.Summary = e.Max == nil, subject+" is never, since the size levels off"+bounds
		return out
	}
	if !present {
		out.Summary = subject + " was not measured" + bounds + ": " + whyAbsent(e.Metric, f)
		return out
	}
	out.Value = &value
	out.Held = (e.Min == nil || value >= *e.Min) && (e.Max == nil || value <= *e.Max)
	out.Summary = subject + " is " + formatBeside(value, e, unit) + bounds

	if i := slices.IndexFunc(f.buckets, func(b Bucket) bool { return b.Metric == e.Metric }); i >= 0 {
		b := f.buckets[i]
		out.Summary = fmt.Sprintf("%s is %s, on %s%s", subject, b, b.Member, bounds)
		out.Held = out.Held && (e.Max == nil || b.Upper != nil)
		if e.Min != nil && b.Lower < *e.Min && *e.Min < b.top() || e.Max != nil && b.Lower < *e.Max && *e.Max < b.top() {
			out.Summary += "; the limit lies inside etcd's bucket, whose top counts"
		}
	}
	if sum, perMille := f.latencyQuantile(e.Metric); sum != nil && e.Max != nil && sum.errors > 0 {
		strict, finite := sum.objective(perMille)
		out.Held = out.Held && finite && strict.Seconds() <= *e.Max
		out.Summary += fmt.Sprintf("; errors count as too slow, and with %s of %s operations in error ",
			Count.Format(float64(sum.errors)), Count.Format(float64(sum.due.all)))
		if finite {
			out.Summary += "it is " + formatBeside(strict.Seconds(), e, unit)
		} else {
			out.Summary += "no limit is met"
		}
	}
	return out
}

// latencyQuantile gives the operations behind a metric of latency, and nil for any other.
func (f figures) latencyQuantile(metric string) (sum *tally, perMille int64) {
	for _, q := range quantiles {
		switch metric {
		case "latency." + q.name:
			return f.tally, q.perMille
		case "api.latency." + q.name:
			return f.api, q.perMille
		}
	}
	return nil, 0
}

func subjectOf(e history.Expectation) string {
	subject := e.Metric
	if e.Workload != "" {
		subject += " of " + e.Workload
	}
	if e.Member != "" {
		subject += " of " + e.Member
	}
	if e.Cluster != "" && e.Workload == "" {
		subject += " on the " + e.Cluster + " cluster"
	}
	if e.During != "" {
		subject += " during " + e.During
	}
	return subject
}

func boundsOf(e history.Expectation, unit Unit) string {
	var bounds []string
	if e.Min != nil {
		bounds = append(bounds, "min "+unit.format(*e.Min, exactDigits))
	}
	if e.Max != nil {
		bounds = append(bounds, "max "+unit.format(*e.Max, exactDigits))
	}
	return strings.Join(bounds, ", ")
}

// formatBeside adds digits until a value reads differently from a bound that it is not.
func formatBeside(value float64, e history.Expectation, unit Unit) string {
	digits := 3
	for _, bound := range []*float64{e.Min, e.Max} {
		for bound != nil && *bound != value && digits < exactDigits && unit.format(value, digits) == unit.format(*bound, digits) {
			digits++
		}
	}
	return unit.format(value, digits)
}

func whyAbsent(metric string, f figures) string {
	sum, _ := f.latencyQuantile(metric)
	switch {
	case sum != nil && sum.errors > 0:
		return "every operation ended in an error, and errors count as too slow"
	case strings.HasPrefix(metric, "api.") && f.api == nil:
		return "none of this went through a real API server, which takes --kube-apiserver, and for a workload via: api"
	case strings.HasSuffix(metric, "ready-but-failing"):
		return "it takes writes and /readyz of real API servers, which only the main cluster has, with --kube-apiserver"
	case strings.HasPrefix(metric, "projected."):
		return "this run allows no projection, which takes a steady load that succeeds"
	case strings.HasPrefix(metric, "finding."):
		return "the members' status or /metrics, on which it rests, was never read"
	case metric == "nodes-lost":
		return "no heartbeats ran for as long as the grace period"
	case metric == "heartbeat-gap.max":
		return "no lease-heartbeats workload ran then"
	case metric == "unavailable.worst-member":
		return "no write was sent to a known member, as is so with cluster.endpoints: all"
	case metric == "failover":
		return "the leader was not lost, or no new one was seen"
	case metric == "recovery":
		return "no write was seen to succeed after the fault ended"
	case metric == "catch-up":
		return "a member was not seen to catch up after the fault ended"
	}
	return "it has no samples"
}
