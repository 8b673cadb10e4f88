package draw

import (
	"time"
)

// election is the election timeout of most trials. It is short so that much happens in a
// few seconds, and it lets a lease be as short as a second.
const election = 300 * time.Millisecond

func size(name string, weight, members int) ingredient {
	return ingredient{name, weight, nil, func(t *trial) {
		t.members = members
		set(t.cluster, "members", members)
	}}
}

var sizes = []ingredient{size("one-member", 6, 1), size("three-members", 13, 3), size("five-members", 1, 5)}

// flagName names a flag that was experimental before 3.6.
func (t *trial) flagName(flag string) string {
	if t.since("3.6.0") {
		return flag
	}
	return "experimental-" + flag
}

var settings = []ingredient{
	{"tls", 2, nil, func(t *trial) { set(t.cluster, "tls", true) }},
	{"auth", 4, nil, func(t *trial) { set(t.cluster, "auth", true) }},
	{"all-endpoints", 1, (*trial).replicated, func(t *trial) { set(t.cluster, "endpoints", "all") }},
	{"frequent-snapshots", 4, nil, func(t *trial) { set(t.flags, "snapshot-count", oneOf(t, 5, 50, 500)) }},
	{"eager-commits", 3, nil, func(t *trial) {
		set(t.flags, "backend-batch-interval", t.millis(1, 5, 20))
		set(t.flags, "backend-batch-limit", oneOf(t, 1, 10, 10_000))
	}},
	{"lazy-commits", 2, nil, func(t *trial) { set(t.flags, "backend-batch-interval", t.millis(1000, 5000)) }},
	{"small-compaction-batches", 4, nil, func(t *trial) { set(t.flags, t.flagName("compaction-batch-limit"), oneOf(t, 2, 10, 50)) }},
	{"no-pre-vote", 1, (*trial).replicated, func(t *trial) { set(t.flags, "pre-vote", false) }},
	{"auto-compaction", 1, nil, func(t *trial) {
		set(t.flags, "auto-compaction-mode", "periodic")
		set(t.flags, "auto-compaction-retention", "1s")
	}},
	{"small-quota", 1, nil, func(t *trial) {
		set(t.cluster, "quota", "4MiB")
		t.mix.size = max(t.mix.size, 4<<10)
	}},
}
