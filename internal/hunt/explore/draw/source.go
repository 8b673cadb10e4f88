package draw

import (
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// set replaces what the key had, and makes it the last.
func set[V string | int | bool | time.Duration](mapping *yamltree.Node, key string, value V) {
	mapping.Remove(key)
	mapping.Set(key, yamltree.Raw(value))
}

// newSpec starts a workload or a fault.
func newSpec(kind string) *yamltree.Node {
	spec := yamltree.NewMapping()
	set(spec, "type", kind)
	return spec
}

// listOrNone gives each of the items once, in order.
func listOrNone(items []string) *yamltree.Node {
	if len(items) == 0 {
		return yamltree.Text("none")
	}
	return yamltree.TextList(slices.Compact(slices.Sorted(slices.Values(items))))
}

// source writes the scenario, with a line for each workload and fault.
func (t *trial) source(name string) []byte {
	root := yamltree.NewMapping()
	set(root, "version", 1)
	set(root, "name", name)
	root.Set("seed", yamltree.Raw(t.random.Uint32()))
	set(root, "duration", t.duration)
	set(root, "drain", "500ms")
	root.Set("cluster", t.cluster).Set("flags", t.flags)
	root.Set("workloads", yamltree.NewList(slices.Insert(t.workloads, 0, t.mix.workload())...))
	if len(t.faults) > 0 {
		list := root.Set("faults", yamltree.NewList())
		for _, f := range t.faults {
			list.Items = append(list.Items, f.spec)
		}
	}
	// Its faults and invalid requests are meant to make operations fail.
	root.Set("expect", yamltree.NewList())
	return []byte(root.Emit(func(_ *yamltree.Node, depth int, _ bool) bool { return depth == 1 }))
}
