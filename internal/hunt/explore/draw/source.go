package draw

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A mapping is a part of a scenario file, with its values as they are written there.
type mapping []entry

type entry struct{ key, value string }

// set replaces what the key had.
func set[V string | int | bool | time.Duration](m *mapping, key string, value V) {
	*m = append(slices.DeleteFunc(*m, func(e entry) bool { return e.key == key }), entry{key, fmt.Sprint(value)})
}

func (m mapping) String() string {
	parts := make([]string, len(m))
	for i, e := range m {
		parts[i] = e.key + ": " + e.value
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// words writes a list, or none for an empty one.
func words(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return "[" + strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ", ") + "]"
}

func (t *trial) source(name string) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "version: 1\nname: %s\nseed: %d\nduration: %s\ndrain: 500ms\ncluster:\n", name, t.random.Uint32(), t.duration)
	for _, e := range t.cluster {
		fmt.Fprintf(&b, "  %s: %s\n", e.key, e.value)
	}
	fmt.Fprintf(&b, "  flags: %s\nworkloads:\n  - %s\n", t.flags, t.mix.workload())
	for _, w := range t.workloads {
		fmt.Fprintf(&b, "  - %s\n", w)
	}
	if len(t.faults) > 0 {
		b.WriteString("faults:\n")
	}
	for _, f := range t.faults {
		fmt.Fprintf(&b, "  - %s\n", f.mapping)
	}
	// Its faults and invalid requests are meant to make operations fail.
	b.WriteString("expect: []\n")
	return b.Bytes()
}
