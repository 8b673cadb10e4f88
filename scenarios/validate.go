package scenarios

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// validate checks what concerns several fields of a scenario that was decoded
// from root. It passes over a check whose inputs have problems of their own.
func (d *decoder) validate(root *node, s *Scenario) {
	cluster := cmp.Or(root.get("cluster"), &node{})
	timed := d.sound(root, "duration")
	var members []string
	if cluster.get("members") == nil || d.sound(cluster, "members") {
		members = s.Cluster.MemberNames()
	}

	if d.sound(root, "name") && s.Name != safeName(s.Name) {
		d.add(root.where("name"), "name: %s cannot be part of a folder's name; use up to %d bytes, with no slash, tab or line break", quote(s.Name), maxScenarioName)
	}
	if timed && s.Warmup >= s.Duration {
		d.add(root.where("warmup"), "a warmup of %s leaves nothing of the run's %s to measure; shorten it or raise duration",
			units.FormatDuration(s.Warmup), units.FormatDuration(s.Duration))
	}
	if members != nil && d.sound(cluster, "zones") {
		d.checkZones(cluster.get("zones"), s.Cluster)
	}
	d.checkPreload(cluster, s.Cluster)
	if timed {
		d.checkWorkloads(root.get("workloads"), s)
		d.checkSeries(root, s)
	}
	if timed && members != nil {
		d.checkFaults(root.get("faults"), s)
	}
	d.checkEvents(root, s)
	for i, e := range s.Expect {
		if members != nil {
			members = s.part(s.clusterOf(e)).FaultEnv().EveryMember()
		}
		d.checkNarrowing(root.get("expect").items[i], e, d.namesIn(root.get("workloads")), d.namesIn(root.get("faults")), members)
	}
}

// namesIn returns the names in a list of specs that may be absent, or nil if the
// list is too broken to tell them.
func (d *decoder) namesIn(n *node) []string {
	if n == nil {
		return []string{}
	}
	for _, item := range n.items {
		if d.failed[item] && item.get("name") == nil {
			return nil
		}
	}
	if d.failed[n] && (len(n.items) == 0 || len(n.items) > maxItems) {
		return nil
	}
	return specNames(n)
}

func (d *decoder) checkWorkloads(n *node, s *Scenario) {
	var (
		total, most int64
		largest     int
		// keeper is the first workload that tells real API servers how to keep events.
		keeper *workload.Spec
	)
	for i, spec := range s.Workloads {
		before := len(*d.problems)
		if !d.whole(n.items[i]) {
			continue
		}
		spec.Validate(s.Duration, d.reporter(n.items[i]))
		if len(*d.problems) > before {
			continue
		}
		if ttl, reuse := spec.EventLease(); ttl > 0 {
			keeper = cmp.Or(keeper, &spec)
			if firstTTL, firstReuse := keeper.EventLease(); ttl != firstTTL || reuse != firstReuse {
				d.add(n.items[i].at, "workloads %q and %q both write events via the API, whose servers keep all events alike; give them the same ttl and lease-reuse",
					keeper.Name, spec.Name)
			}
		}
		memory := spec.Memory()
		total += memory
		if memory > most {
			most, largest = memory, i
		}
	}
	if total > int64(maxMemory) {
		d.add(n.items[largest].at, "the workloads may need %.1fGiB of etcdbench's own memory, above the limit of %s; workload %q needs the most, so give it fewer or smaller objects, or a lower rate",
			float64(total)/float64(units.GiB), maxMemory, s.Workloads[largest].Name)
	}
}

func (d *decoder) checkFaults(n *node, s *Scenario) {
	main, events := s.part(mainCluster).FaultEnv(), s.part(eventsCluster).FaultEnv()
	for i, spec := range s.Faults {
		env := main
		if spec.Cluster == eventsCluster {
			env = events
		}
		if d.whole(n.items[i]) {
			spec.Validate(env, d.reporter(n.items[i]))
		}
	}
}

// reporter places the problems that a spec finds in itself.
func (d *decoder) reporter(item *node) func(field, problem string) {
	return func(field, problem string) { d.add(item.where(field), "%s", problem) }
}

// safeName makes a scenario's name fit to be part of a folder's name.
func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '-'
		}
		return r
	}, strings.ToValidUTF8(name[:min(len(name), maxScenarioName)], ""))
}
