package results

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/history"
)

// exactDigits shows a bound as it was written, without the noise of a float.
const exactDigits = 9

// judge decides an expectation on the part of the run that it names.
func (t *traffic) judge(e history.Expectation) Expectation {
	out := Expectation{Expectation: e, Verdict: NotJudged}
	metric, known := FindMetric(e.Metric)
	f := t.figuresFor(e)
	value, present := f.metrics[e.Metric]
	switch {
	case !known:
		out.Summary = subjectOf(e) + " is not a metric that this etcdbench knows"
	case present:
		out.judgeValue(value, metric.Unit, f)
	default:
		out.judgeAbsent(metric.Unit, f, t.whyAbsent(e, metric, f))
	}
	t.qualify(&out, metric, f)
	if e.Default && out.Verdict == NotJudged {
		out.Verdict = Skipped
	}
	out.Held = out.Verdict == Held
	return out
}

func heldIf(held bool) Verdict {
	if held {
		return Held
	}
	return Broken
}

// judgeAbsent tells a metric that was not measured from one that has no value because
// what it times never came.
func (e *Expectation) judgeAbsent(unit Unit, f figures, why string) {
	subject, bounds := subjectOf(e.Expectation), boundsOf(e.Expectation, unit)
	_, projected := f.metrics["projected.db-size"]
	waited, endless := f.endless[e.Metric]
	switch sum, _ := f.latencyQuantile(e.Metric); {
	case projected && e.Metric == "projected.quota-in":
		e.Verdict = heldIf(e.Max == nil)
		e.Summary = subject + " is never, since the size levels off" + bounds
	case endless:
		if e.Max != nil || e.Min != nil && waited.Seconds() >= *e.Min {
			e.Verdict = heldIf(e.Max == nil)
		}
		e.Summary = fmt.Sprintf("%s had not ended after %s%s: %s", subject, Seconds.Format(waited.Seconds()), bounds, why)
	case sum != nil && sum.errors > 0 && e.Max != nil:
		e.Verdict = Broken
		e.Summary = subject + " meets no limit" + bounds + ": every operation ended in an error, and errors count as too slow"
	default:
		e.Summary = subject + " was not measured" + bounds + ": " + why
	}
}

func (e *Expectation) judgeValue(value float64, unit Unit, f figures) {
	subject, bounds := subjectOf(e.Expectation), boundsOf(e.Expectation, unit)
	e.Value = &value
	e.Verdict = heldIf((e.Min == nil || value >= *e.Min) && (e.Max == nil || value <= *e.Max))
	e.Summary = subject + " is " + formatBeside(value, e.Expectation, unit) + bounds
	if b, found := f.bucket(e.Metric); found {
		e.Summary = fmt.Sprintf("%s is %s, on %s%s", subject, b, b.Member, bounds)
		e.judgeBucket(b)
	}
	sum, perMille := f.latencyQuantile(e.Metric)
	if sum == nil || e.Max == nil || sum.errors == 0 {
		return
	}
	strict, finite := sum.objective(perMille)
	if !finite || strict.Seconds() > *e.Max {
		e.Verdict = Broken
	}
	e.Summary += fmt.Sprintf("; errors count as too slow, and with %s of %s operations in error ",
		Count.Format(float64(sum.errors)), Count.Format(float64(sum.due.all)))
	if finite {
		e.Summary += "it is " + formatBeside(strict.Seconds(), e.Expectation, unit)
	} else {
		e.Summary += "no limit is met"
	}
}

// judgeBucket decides on a percentile of which only the range is known. For a limit
// inside that range, a mean beyond the limit settles it.
func (e *Expectation) judgeBucket(b Bucket) {
	inside := func(limit *float64) bool {
		return limit != nil && b.Lower < *limit && *limit < b.top() && b.Mean <= *limit
	}
	switch {
	case e.Max != nil && b.top() > *e.Max && (b.Upper == nil || !inside(e.Max)), e.Min != nil && b.top() < *e.Min:
		e.Verdict = Broken
	case inside(e.Min) || inside(e.Max):
		e.Verdict = NotJudged
		e.Summary += fmt.Sprintf("; the limit lies inside etcd's bucket, so put it at an edge, or bound %s.mean",
			strings.TrimSuffix(e.Metric, ".p99"))
	default:
		e.Verdict = Held
	}
}

func (f figures) bucket(metric string) (Bucket, bool) {
	i := slices.IndexFunc(f.buckets, func(b Bucket) bool { return b.Metric == metric })
	if i < 0 {
		return Bucket{}, false
	}
	return f.buckets[i], true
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
	return " (" + strings.Join(bounds, ", ") + ")"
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

func (t *traffic) whyAbsent(e history.Expectation, described Metric, f figures) string {
	if why := t.signals.whyUnjudged(e); why != "" {
		return why
	}
	metric := e.Metric
	sum, _ := f.latencyQuantile(metric)
	_, endless := f.endless[metric]
	switch {
	case sum != nil && sum.errors > 0:
		return "every operation ended in an error"
	case e.During != "" && f.metrics != nil && len(t.windows[f.window]) == 0 && !described.NeedsFault:
		return "no round of that fault lies in the measured window"
	case metric == "error-rate.outside-faults":
		return "no operation came due outside the faults and their recovery"
	case metric == "alarms":
		return "no member's status was read"
	case strings.HasPrefix(metric, "api.") && f.api == nil:
		return "none of this went through a real API server, which takes --kube-apiserver, and for a workload via: api"
	case strings.HasSuffix(metric, "ready-but-failing"):
		return "it takes writes and /readyz of real API servers, which only the main cluster has, with --kube-apiserver"
	case strings.HasPrefix(metric, "projected."):
		return "this run allows no projection, which takes a steady load that succeeds, and a write of every workload that goes on"
	case strings.HasPrefix(metric, "finding."):
		return "what it rests on was not measured"
	case metric == "nodes-lost":
		return "no heartbeats ran for as long as the grace period"
	case metric == "heartbeat-gap.max":
		return "no lease-heartbeats workload ran then"
	case metric == "unavailable.worst-member":
		return "no write was sent to a known member, as is so with cluster.endpoints: all"
	case metric == "failover" && endless:
		return "no new leader was seen"
	case metric == "failover":
		return "the leader was not lost"
	case metric == "recovery" && endless:
		return "no write succeeded after the fault ended"
	case metric == "recovery":
		return "no write came due after the fault ended"
	case metric == "catch-up":
		return "a member was not seen to catch up after the fault ended"
	case f.tally != nil && f.tally.due.all == 0:
		return "no operation came due"
	}
	return "it has no samples"
}
