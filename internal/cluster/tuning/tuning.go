// Package tuning turns a scenario's settings into the flags of etcd and of the API server,
// and reads such flags back, for every kind of cluster that a run starts.
//
// etcd renames flags between minor versions. Translate spells a setting as one version does,
// so a scenario serves them all. CommandLine follows what an operator's members would
// keep through an upgrade, so a flag that would stop them is refused rather than respelled.
package tuning

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/scenarios"
)

const quotaFlag = "quota-backend-bytes"

// ForEtcd gives the quota and the flags of a cluster, as etcd 3.minor spells them.
// Where a name repeats, etcd takes the last.
func ForEtcd(settings scenarios.Cluster, minor int) (flags []scenarios.Flag, err error) {
	if settings.Quota > 0 {
		flags = append(flags, scenarios.Flag{Name: quotaFlag, Value: strconv.FormatInt(int64(settings.Quota), 10)})
	}
	translated, err := Translate(settings.Flags, minor)
	return append(flags, translated...), err
}

// The flags of kube-apiserver that a run must know the values of.
const (
	CompactionFlag = "etcd-compaction-interval"
	EventTTLFlag   = "event-ttl"
)

// ForAPIServer gives the flags that a scenario asks of real API servers, and how long
// they then keep events.
func ForAPIServer(s *scenarios.Scenario) (eventTTL time.Duration, flags []scenarios.Flag) {
	eventTTL = time.Hour
	var leaseReuse time.Duration
	for _, w := range s.Workloads {
		if ttl, reuse := w.EventLease(); ttl > 0 {
			eventTTL, leaseReuse = ttl, max(leaseReuse, reuse)
		}
	}
	flags = []scenarios.Flag{{Name: CompactionFlag, Value: s.Cluster.Compaction.String()}, {Name: EventTTLFlag, Value: eventTTL.String()}}
	if leaseReuse > 0 {
		flags = append(flags, scenarios.Flag{Name: "lease-reuse-duration-seconds", Value: strconv.Itoa(int(math.Ceil(leaseReuse.Seconds())))})
	}
	return eventTTL, flags
}

// Arguments gives a command line.
func Arguments(flags []scenarios.Flag) []string {
	var args []string
	for _, flag := range flags {
		args = append(args, "--"+flag.Name+"="+flag.Value)
	}
	return args
}

// LookUp gives the value that etcd will take for a flag.
func LookUp(flags []scenarios.Flag, name string) (string, bool) {
	for _, flag := range slices.Backward(flags) {
		if flag.Name == name {
			return flag.Value, true
		}
	}
	return "", false
}

// Number gives a flag's value as etcd reads it, or zero. etcd itself will object
// to one that is not a number.
func Number(flags []scenarios.Flag, name string) int64 {
	text, _ := LookUp(flags, name)
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		return 0
	}
	return n
}

// Quota gives the quota in force, or zero if a negative flag has turned it off.
func Quota(flags []scenarios.Flag) int64 {
	const etcdDefault = 2 << 30
	if n := Number(flags, quotaFlag); n != 0 {
		return max(n, 0)
	}
	return etcdDefault
}

// Notices warns of flags that make a run look better than a real cluster would.
func Notices(flags []scenarios.Flag) []history.Notice {
	for _, flag := range flags {
		if on, _ := strconv.ParseBool(flag.Value); on && flag.Name == "unsafe-no-fsync" {
			return []history.Notice{{ID: "no-fsync", Text: "With unsafe-no-fsync, etcd never waits for its disk, so the disk figures mean nothing and latency is too low."}}
		}
	}
	return nil
}

// AutoCompacts says whether the members may compact without being asked.
func AutoCompacts(flags []scenarios.Flag) bool {
	return slices.ContainsFunc(flags, func(f scenarios.Flag) bool { return f.Name == "auto-compaction-retention" && f.Value != "0" })
}
