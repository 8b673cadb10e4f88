package scenarios

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// The names by which a fault or an expectation picks its cluster.
const (
	mainCluster   = "main"
	eventsCluster = "events"
)

// EventsCluster is a second cluster, which holds the events. It shares the main
// cluster's zones, TLS, auth and way of reaching members.
type EventsCluster struct {
	Members    int           `yaml:"members" min:"1" max:"7" doc:"How many members it has. The default is the main cluster's."`
	Quota      units.Size    `yaml:"quota" min:"64KiB" max:"1TiB" doc:"Its quota. The default is the main cluster's."`
	Compaction time.Duration `yaml:"compaction" zero:"off" min:"100ms" doc:"How often it is compacted, or off. The default is the main cluster's."`
	Flags      []Flag        `yaml:"flags" doc:"etcd flags for its members. It takes none from the main cluster."`
	Preload    Preload       `yaml:"preload" doc:"What its database holds at the start."`
}

// eventsForm is a mapping that may be absent.
type eventsForm struct{ structForm }

func (eventsForm) decode(d *decoder, n *yamltree.Node, f field) {
	if n.Kind != yamltree.Null {
		events := new(EventsCluster)
		structForm{}.decode(d, n, plainField(f.label, events))
		f.value.Set(reflect.ValueOf(events))
	}
}

func (eventsForm) schema(f field) *jsonschema.Schema {
	return withoutDefaults(structForm{}.schema(plainField(f.label, new(EventsCluster))))
}

func inheritForEvents(n *yamltree.Node, c *Cluster) {
	if c.Events == nil {
		return
	}
	c.Events.Members = cmp.Or(c.Events.Members, c.Members)
	c.Events.Quota = cmp.Or(c.Events.Quota, c.Quota)
	if n.Get("events").Get("compaction") == nil {
		c.Events.Compaction = c.Compaction
	}
}

// checkEvents wants each cluster to have traffic, and nothing to name one that is not there.
func (d *decoder) checkEvents(root *yamltree.Node, s *Scenario) {
	main, events := s.Split()
	if events == nil {
		for _, key := range []string{"faults", "expect"} {
			for _, item := range root.Lookup(key).Items {
				if item.TextOf("cluster") == eventsCluster && item.TextOf("default") != "true" {
					d.Add(item.Where("cluster"), "there is no cluster for events; add cluster.events: {}, or remove this field")
				}
			}
		}
		return
	}
	n := root.Get("cluster").Get("events")
	d.checkPreload(n, events.Cluster)
	switch {
	case !d.decoded(root, "workloads"):
		return
	case len(events.Workloads) == 0:
		d.Add(n.At, "no workload uses events, so their cluster would be idle; add one such as {type: event-storm}, or remove cluster.events")
	case len(main.Workloads) == 0:
		d.Add(n.At, "every workload uses events, so the main cluster would be idle; "+
			"add one such as {type: lease-heartbeats}, or remove cluster.events")
	}
	for i, e := range s.Expect {
		named := func(w workload.Spec) bool { return w.Name == e.Workload }
		onBoth := slices.ContainsFunc(main.Workloads, named) && slices.ContainsFunc(events.Workloads, named)
		switch item, home := root.Get("expect").Items[i], s.clusterOf(history.Expectation{Workload: e.Workload}); {
		case onBoth && e.Cluster == "":
			d.Add(item.Where("workload"), "the workload %s runs on both clusters, and an expectation counts one; "+
				"add cluster: main or cluster: events", words.Quote(e.Workload))
		case !onBoth && e.Workload != "" && e.Cluster != "" && e.Cluster != home:
			d.Add(item.Where("cluster"), "the workload %s runs on the %s cluster; remove this field", words.Quote(e.Workload), home)
		}
	}
}

// Split gives each cluster its share of the scenario: its settings, its workloads, its
// faults and its expectations. Without Cluster.Events, main is s itself and events is nil.
// An expectation of one may be during a fault of the other.
func (s *Scenario) Split() (main, events *Scenario) {
	if s.Cluster.Events == nil {
		return s, nil
	}
	return s.share(mainCluster), s.share(eventsCluster)
}

// share is the part of the named cluster, or all of a scenario that has only one.
func (s *Scenario) share(cluster string) *Scenario {
	if s.Cluster.Events == nil {
		return s
	}
	part := *s
	part.Cluster.Events = nil
	if c, own := &part.Cluster, s.Cluster.Events; cluster == eventsCluster {
		c.Members = own.Members
		c.Quota = own.Quota
		c.Compaction = own.Compaction
		c.Flags = own.Flags
		c.Preload = own.Preload
		c.Zones = zonesAmong(c.Zones, c.MemberNames())
	}
	part.Workloads = []workload.Spec{}
	for _, w := range s.Workloads {
		if own, has := w.Share(cluster == eventsCluster); has {
			part.Workloads = append(part.Workloads, own)
		}
	}
	part.Faults = slices.DeleteFunc(slices.Clone(s.Faults), func(f faults.Spec) bool { return cmp.Or(f.Cluster, mainCluster) != cluster })
	part.Expect = nil
	for _, e := range s.Expect {
		e.Cluster = s.clusterOf(e)
		if e.Cluster == cluster {
			part.Expect = append(part.Expect, e)
		}
	}
	return &part
}

// clusterOf is the cluster that an expectation names, or else its workload's or its fault's.
func (s *Scenario) clusterOf(e history.Expectation) string {
	w := slices.IndexFunc(s.Workloads, func(w workload.Spec) bool { return w.Name == e.Workload })
	f := slices.IndexFunc(s.Faults, func(f faults.Spec) bool { return f.Name == e.During })
	switch {
	case w >= 0 && s.Workloads[w].OnEvents():
		return cmp.Or(e.Cluster, eventsCluster)
	case w < 0 && f >= 0:
		return cmp.Or(e.Cluster, s.Faults[f].Cluster, mainCluster)
	}
	return cmp.Or(e.Cluster, mainCluster)
}

// zonesAmong cuts zones down to the given members.
func zonesAmong(zones []Zone, members []string) []Zone {
	var kept []Zone
	for _, zone := range zones {
		zone.Members = slices.DeleteFunc(slices.Clone(zone.Members), func(name string) bool { return !slices.Contains(members, name) })
		if len(zone.Members) > 0 {
			kept = append(kept, zone)
		}
	}
	return kept
}
