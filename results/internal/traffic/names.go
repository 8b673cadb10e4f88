package traffic

// A nameCache spares most lookups in one map of a few names, such as those of the workloads.
// A request takes about ten, and hashing the names took a tenth of the pass. The map's values
// must never be replaced. The zero value is empty.
type nameCache[V any] [16]struct {
	name  string
	value *V
}

// get is nil for a name that the map lacks.
func (c *nameCache[V]) get(all map[string]*V, name string) *V {
	slot := len(name)
	if slot > 0 {
		slot += int(name[slot-1])
	}
	e := &c[slot%len(c)]
	if e.value == nil || e.name != name {
		e.name = name
		e.value = all[name]
	}
	return e.value
}

// add gives the name's value, which is new and zero if the map lacked it.
func (c *nameCache[V]) add(all map[string]*V, name string) *V {
	value := c.get(all, name)
	if value == nil {
		value = new(V)
		all[name] = value
	}
	return value
}
