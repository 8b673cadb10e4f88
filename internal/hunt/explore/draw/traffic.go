package draw

import (
	"time"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// mix gathers the settings of the trial's api-mix workload.
type mix struct {
	spec, requests   *yamltree.Node
	options, invalid []string
	// rate is zero for a closed loop of clients.
	rate, clients, keys, size int
	// streams is zero unless an ingredient is about watches.
	streams, watches int
	// ttl is zero unless one is about leases.
	ttl time.Duration
}

// workload bounds what a trial has to record, so that it takes seconds on a small machine.
func (m *mix) workload() *yamltree.Node {
	const mostEvents, mostBytes = 40_000, 8 << 20
	if m.keys*m.size > 1<<20 {
		m.keys = max(1<<20/m.size, 1)
	}
	if limit := min(mostEvents/max(m.streams*m.watches, 1), mostBytes/m.size); m.rate > limit || m.rate == 0 && limit < 4000 {
		m.rate = min(limit, 1000)
	}
	w := m.spec
	w.Set("requests", m.requests)
	set(w, "rate", m.rate)
	if m.rate == 0 {
		set(w, "rate", "max")
		set(w, "clients", m.clients)
	}
	set(w, "keys", m.keys)
	set(w, "size", m.size)
	w.Set("options", listOrNone(m.options))
	w.Set("invalid", listOrNone(m.invalid))
	set(w, "streams", m.streams)
	if m.streams > 0 {
		set(w, "watches", m.watches)
	}
	return w
}

// allow switches on each of some options, more often than not.
func (t *trial) allow(options ...string) {
	for _, option := range options {
		if t.random.IntN(3) > 0 {
			t.mix.options = append(t.mix.options, option)
		}
	}
}

func (t *trial) ask(kind string, weights ...int) { set(t.mix.requests, kind, oneOf(t, weights...)) }

// watch gives each member a stream with at least some watches.
func (t *trial) watch(watches int) {
	if t.mix.streams == 0 {
		set(t.mix.spec, "churn", 0)
	}
	t.mix.streams = t.members
	t.mix.watches = max(t.mix.watches, watches)
	t.allow("revision", "prev-kv", "filter", "fragment", "watch-id", "open-end")
}

// writes says how hard a trial pushes. Some states arise only in a store that is nearly still.
var writes = []ingredient{
	{"trickle", 2, nil, func(t *trial) { t.mix.rate = oneOf(t, 20, 60) }},
	{"steady", 5, nil, func(t *trial) { t.mix.rate = oneOf(t, 200, 400, 800) }},
	{"flat-out", 3, nil, func(t *trial) { t.mix.clients = oneOf(t, 2, 8, 32, 64) }},
}

// features are the parts of etcd's API that a trial uses beside puts.
var features = []ingredient{
	{"reads", 6, nil, func(t *trial) {
		t.ask("get", 5, 20)
		t.ask("list", 5, 20)
		t.allow("revision", "serializable", "limit", "sort", "filter", "keys-only", "count-only", "open-end")
	}},
	{"deletes", 8, nil, func(t *trial) {
		t.ask("delete", 5, 20)
		t.ask("delete-range", 0, 1, 5)
		t.allow("prev-kv", "ignore", "open-end")
	}},
	{"transactions", 6, nil, func(t *trial) {
		t.ask("txn", 10, 50)
		t.ask("read-txn", 0, 10)
		t.allow("nested", "range-compare", "revision", "serializable", "prev-kv", "ignore", "limit")
	}},
	{"costly-transactions", 5, nil, func(t *trial) {
		t.ask("txn", 50, 200)
		t.ask("read-txn", 0, 20)
		t.mix.keys = oneOf(t, 500, 2000)
		t.mix.options = append(t.mix.options, "range-compare")
		t.allow("serializable", "count-only", "limit")
	}},
	{"compactions", 10, nil, func(t *trial) {
		t.ask("compact", 1, 1, 4)
		t.allow("physical", "revision")
	}},
	{"held-leases", 9, nil, func(t *trial) {
		t.ask("renew", 10, 30)
		t.ask("time-to-live", 0, 2)
		t.lease()
	}},
	{"passing-leases", 4, nil, func(t *trial) {
		t.ask("grant", 2, 10)
		t.ask("revoke", 0, 2, 10)
		t.ask("renew", 2, 10)
		t.ask("time-to-live", 0, 5)
		t.lease()
	}},
	{"lasting-watches", 4, nil, func(t *trial) { t.watch(oneOf(t, 2, 8)) }},
	{"passing-watches", 6, nil, func(t *trial) {
		t.watch(oneOf(t, 4, 10))
		t.mix.options = append(t.mix.options, "revision")
		set(t.mix.spec, "churn", oneOf(t, 10, 40))
	}},
	{"slow-streams", 5, nil, func(t *trial) {
		t.watch(oneOf(t, 10, 20))
		t.mix.size = max(t.mix.size, oneOf(t, 1<<10, 4<<10))
		set(t.mix.spec, "read-rate", oneOf(t, 50, 200))
	}},
	{"progress-requests", 3, nil, func(t *trial) {
		t.watch(2)
		set(t.mix.spec, "progress", oneOf(t, 5, 50))
	}},
	{"progress-notices", 2, func(t *trial) bool { return t.since("3.4.11") }, func(t *trial) {
		t.watch(4)
		t.mix.options = append(t.mix.options, "notify")
		set(t.flags, t.flagName("watch-progress-notify-interval"), 100*time.Millisecond)
	}},
	{"large-values", 2, nil, func(t *trial) { t.mix.size = oneOf(t, 32<<10, 128<<10) }},
	{"invalid-requests", 3, nil, func(t *trial) {
		for range 3 {
			t.mix.invalid = append(t.mix.invalid,
				oneOf(t, "key", "range", "revision", "sort", "put", "duplicate", "length", "size", "lease", "watch-id"))
		}
	}},
	{"impatient-clients", 3, nil, func(t *trial) { set(t.mix.spec, "impatient", oneOf(t, "5%", "30%")) }},
}

func (t *trial) lease() {
	t.mix.options = append(t.mix.options, "lease")
	set(t.mix.spec, "leases", oneOf(t, 3, 9, 30))
	t.mix.ttl = t.millis(1000, 1000, 2000)
	set(t.mix.spec, "ttl", t.mix.ttl)
}

// pattern adds a workload at a rate. If it has objects, the key is the setting that counts them.
func pattern(name, key string, objects, rate int) ingredient {
	return ingredient{name, 1, nil, func(t *trial) {
		w := newSpec(name)
		if objects > 0 {
			set(w, key, objects)
		}
		set(w, "rate", rate)
		t.workloads = append(t.workloads, w)
	}}
}

// patterns are Kubernetes' own patterns, beside the mix.
var patterns = []ingredient{
	pattern("contention", "", 0, 200),
	pattern("pod-churn", "pods", 20, 100),
	pattern("lease-heartbeats", "nodes", 50, 100),
	{"api-compactor", 1, nil, func(t *trial) { set(t.cluster, "compaction", t.millis(100, 500)) }},
}
