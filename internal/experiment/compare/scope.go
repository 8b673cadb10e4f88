package compare

import (
	"slices"

	"github.com/etcdbench/etcdbench/internal/quantile"
	"github.com/etcdbench/etcdbench/results"
)

// A scope is a part of a run that has metrics of its own.
type scope struct {
	name string
	// whole is for a cluster, and fault for the time of a fault.
	whole, fault bool
}

// visitScopes gives each cluster a scope of its own or, if together, one for both.
func visitScopes(r *results.Result, together bool, visit func(scope, results.Metrics)) {
	if together || r.Events == nil {
		visit(scope{whole: true}, r.Overall())
	} else {
		visit(scope{whole: true}, r.Metrics)
		visit(scope{name: "events cluster", whole: true}, r.Events.Metrics)
	}
	for _, w := range r.Workloads {
		visit(scope{name: "workload " + r.WorkloadTitle(w)}, w.Metrics)
	}
	for _, f := range r.Faults {
		visit(scope{name: "fault " + f.Name, fault: true}, f.Metrics)
	}
}

// layoutsDiffer says whether only some runs gave events a cluster of their own. One
// cluster then has no counterpart, and a run's two must count together.
func (p *pair) layoutsDiffer() bool {
	runs := slices.Concat(p.before, p.after)
	split := count(runs, func(r Run) bool { return r.Result.Events != nil })
	return split > 0 && split < len(runs)
}

// partial lists the workloads that run on both clusters, whose scope has only one's share.
func partial(runs []Run) (scopes []scope) {
	for _, run := range runs {
		for _, w := range run.Result.Workloads {
			if title := run.Result.WorkloadTitle(w); title != w.Name {
				scopes = append(scopes, scope{name: "workload " + w.Name}, scope{name: "workload " + title})
			}
		}
	}
	return scopes
}

// gather lists the changes with their samples, not yet judged. A whole cluster has
// every metric; a workload or a fault has the default and the chosen ones.
func (p *pair) gather(gating []string) []Change {
	together := p.layoutsDiffer()
	var scopes []scope
	index := func(runs []Run) map[scope][]results.Metrics {
		byScope := map[scope][]results.Metrics{}
		for _, run := range runs {
			visitScopes(run.Result, together, func(s scope, metrics results.Metrics) {
				if !slices.Contains(scopes, s) {
					scopes = append(scopes, s)
				}
				byScope[s] = append(byScope[s], metrics)
			})
		}
		return byScope
	}
	oldMetrics, newMetrics := index(p.before), index(p.after)

	changes, narrowed := []Change{}, slices.Concat(Defaults().Metrics, gating)
	shares := partial(slices.Concat(p.before, p.after))
	for _, s := range scopes {
		oneCluster := s.fault || slices.Contains(shares, s)
		for _, m := range results.Catalog() {
			own := s.whole || (s.fault && m.NeedsFault)
			if !own && (!slices.Contains(narrowed, m.Name) || (together && oneCluster)) {
				continue
			}
			c := Change{
				Metric: m.Name, Unit: m.Unit, Scope: s.name, floor: floor(m),
				Gates: own && slices.Contains(gating, m.Name),
				Old:   sampleOf(oldMetrics[s], m.Name), New: sampleOf(newMetrics[s], m.Name),
			}
			if c.Old != nil || c.New != nil {
				changes = append(changes, c)
			}
		}
	}
	return changes
}

func sampleOf(runs []results.Metrics, metric string) *Sample {
	var values []float64
	for _, m := range runs {
		if value, present := m[metric]; present {
			values = append(values, value)
		}
	}
	if values == nil {
		return nil
	}
	return &Sample{Median: quantile.Median(values), Values: values}
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
