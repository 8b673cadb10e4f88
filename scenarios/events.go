package scenarios

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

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
type eventsForm struct{}

func (eventsForm) decode(d *decoder, n *yamltree.Node, f field) {
	if n.Kind != yamltree.Null {
		events := new(EventsCluster)
		structForm{}.decode(d, n, plainField(f.label, events))
		f.value.Set(reflect.ValueOf(events))
	}
}

func (eventsForm) encode(f field) *yamltree.Node {
	if f.value.IsNil() {
		return nil
	}
	return structForm{}.encode(f)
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
