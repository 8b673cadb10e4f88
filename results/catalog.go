// Package results turns the history of a run into its figures and its outcome.
//
// Evaluate is a pure function of the history and the checker's report, so a saved
// run gives the same result on any machine. Catalog lists the metrics.
package results

import "slices"

// Unit is what a metric's value counts.
type Unit string

// The units of metrics.
const (
	Seconds   Unit = "seconds"
	Bytes     Unit = "bytes"
	Count     Unit = "count"
	Ratio     Unit = "ratio"
	PerSecond Unit = "per-second"
)

// Metric describes one figure. Its name is the same in expectations, in
// result.json and in tables.
type Metric struct {
	Name string
	Unit Unit
	// Doc says what it measures, in one line with no full stop.
	Doc string
	// ByWorkload, ByMember and ByFault say whether an expectation may narrow it
	// with workload:, member: and during:. No expectation takes both of the first two.
	ByWorkload, ByMember, ByFault bool
	// NeedsFault says that it exists only with during:.
	NeedsFault bool

	basis basis
}

// Catalog lists every metric, in the order of the manual.
func Catalog() []Metric { return slices.Clone(catalog) }

// FindMetric looks a name up in the Catalog.
func FindMetric(name string) (Metric, bool) {
	i := slices.IndexFunc(catalog, func(m Metric) bool { return m.Name == name })
	if i < 0 {
		return Metric{}, false
	}
	return catalog[i], true
}

// quantiles are the endings of the metrics that are read from a histogram of ours.
var quantiles = []struct {
	name, doc string
	// perMille is a whole number so that ranks are exact.
	perMille int64
}{
	{"p50", "Median", 500},
	{"p90", "90th percentile", 900},
	{"p99", "99th percentile", 990},
	{"p999", "99.9th percentile", 999},
	{"max", "Maximum", 1000},
}

var catalog = slices.Concat(
	[]Metric{
		ofLoad("operations", Count, "Requests that the workloads sent").on(onOperations),
		ofLoad("writes", Count, "Requests that succeeded in changing a key").on(onWrites),
		ofLoad("conflicts", Count, "Requests whose compare failed").on(onWrites),
		ofLoad("offered", PerSecond, "Operations that came due, a second").on(itself),
		ofLoad("throughput", PerSecond, "Operations that ended in success, a second").on(onOperations),
		ofLoad("offered.writes", PerSecond, "Write operations that came due, a second").on(itself),
		ofLoad("throughput.writes", PerSecond, "Write operations that ended in success, a second").on(onWrites),
		ofLoad("errors", Count, "Operations that failed, timed out, or were due but never sent"),
		ofLoad("error-rate", Ratio, "Errors as a share of the operations that came due"),
		{
			Name: "error-rate.outside-faults", Unit: Ratio,
			Doc: "The same share among the operations that met no fault, and no recovery from one",
		},
	},
	ofQuantiles("latency", "the time from when an operation was due until its last answer"),
	ofQuantiles("service", "the time from sending a request until its answer"),
	ofQuantiles("watch-lag", "the time from sending a write until a watch delivered it"),
	[]Metric{
		ofLoad("unavailable", Seconds, "The longest time in which writes were due and none succeeded").on(onWrites),
		ofLoad("unavailable.total", Seconds, "The sum of such times that lasted half a second or more").on(onWrites),
		{
			Name: "unavailable.worst-member", Unit: Seconds, ByMember: true, ByFault: true, basis: onWrites,
			Doc: "The longest such time among the writes sent to any one member",
		},
		ofLoad("heartbeat-gap.max", Seconds, "The longest time that a node went without renewing its Lease"),
		ofLoad("nodes-lost", Count, "Nodes that went past the grace period without a renewal; absent in a shorter run"),
		ofLoad("relists", Count, "Watches that a compaction overtook, so that they had to start again"),
		ofLoad("leaderships-lost", Count, "Times that a leader of a leader-election workload could not renew its lock in time"),
		{Name: "leader-changes", Unit: Count, ByFault: true, Doc: "New terms that had a leader"},
		ofFault("failover", "From the fault's start until another leader was seen; absent if the leader was not lost"),
		ofFault("recovery", "From the fault's end until the next write succeeded"),
		ofFault("catch-up", "From the fault's end until its members had applied what the others had"),
		ofSyncs("wal-fsync.p99", "99th percentile of etcd's WAL fsync, as the upper bound of its bucket"),
		ofSyncs("wal-fsync.mean", "Mean time of etcd's WAL fsync"),
		ofScrape("wal-fsync.added.mean", Seconds, "The part of wal-fsync.mean that disk faults added"),
		ofScrape("wal-fsync.own.mean", Seconds, "The rest of wal-fsync.mean, which is the real disk's own time"),
		ofSyncs("backend-commit.p99", "99th percentile of etcd's database commit, as the upper bound of its bucket"),
		ofSyncs("backend-commit.mean", "Mean time of etcd's database commit"),
		ofScrape("peer-rtt.p99", Seconds, "99th percentile of the round trip between members, as the upper bound of its bucket"),
		ofScrape("peer-rtt.mean", Seconds, "Mean round trip between members"),
		ofScrape("proposals-pending.max", Count, "The most raft proposals seen waiting"),
		ofStatus("db-size.max", Bytes, "The largest size of the database file"),
		ofStatus("db-size.end", Bytes, "The size of the database file at the end"),
		ofStatus("db-in-use.end", Bytes, "The part of the database file in use at the end"),
		ofScrape("memory.max", Bytes, "The largest resident memory of a member"),
		ofScrape("cpu", Seconds, "CPU time that a member used"),
		ofScrape("disk-written", Bytes, "Bytes that a member wrote to storage"),
		ofMember("alarms", Count, "Kinds of alarm that a member reported, such as NOSPACE"),
		ofScrape("compactions", Count, "Compactions that a member carried out"),
		ofScrape("snapshots", Count, "Raft snapshots that a member saved"),
		ofScrape("leases-expired", Count, "etcd leases that ran out"),
		ofHarness("harness.cpu", Seconds, "CPU time that etcdbench itself used during the load"),
		ofHarness("harness.memory.max", Bytes, "The largest resident memory of etcdbench itself during the load"),
		ofHarness("harness.lag.p99", Seconds, "99th percentile of how late etcdbench started operations that had nothing to wait for"),
	},
	apiMetrics, metricsOfComponents(), databaseMetrics, operationMetrics, backupMetrics, membershipMetrics, findingMetrics,
)

func ofLoad(name string, unit Unit, doc string) Metric {
	return Metric{Name: name, Unit: unit, Doc: doc, ByWorkload: true, ByFault: true, basis: ofClients}
}

func (m Metric) on(b basis) Metric {
	m.basis = b
	return m
}

func ofQuantiles(name, what string) []Metric {
	var metrics []Metric
	for _, q := range quantiles {
		metrics = append(metrics, ofLoad(name+"."+q.name, Seconds, q.doc+" of "+what))
	}
	return metrics
}

func ofMember(name string, unit Unit, doc string) Metric {
	return Metric{Name: name, Unit: unit, Doc: doc, ByMember: true, ByFault: true}
}

func ofStatus(name string, unit Unit, doc string) Metric {
	return ofMember(name, unit, doc).on(onStatus)
}

func ofScrape(name string, unit Unit, doc string) Metric {
	return ofMember(name, unit, doc).on(onScrape)
}

func ofSyncs(name, doc string) Metric { return ofMember(name, Seconds, doc).on(onSyncs) }

func ofFault(name, doc string) Metric {
	return Metric{Name: name, Unit: Seconds, Doc: doc, ByFault: true, NeedsFault: true}
}

func ofHarness(name string, unit Unit, doc string) Metric {
	return Metric{Name: name, Unit: unit, Doc: doc}
}
