package local

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/scenarios"
)

const quotaFlag = "quota-backend-bytes"

// tuning gives the flags that all members share. Where a name repeats, etcd takes
// the last.
func tuning(settings scenarios.Cluster, minor int) ([]scenarios.Flag, error) {
	var flags []scenarios.Flag
	if minor == 4 {
		// Later versions log JSON by themselves, which is what lastWords reads.
		flags = append(flags, scenarios.Flag{Name: "logger", Value: "zap"})
	}
	if settings.Quota > 0 {
		flags = append(flags, scenarios.Flag{Name: quotaFlag, Value: strconv.FormatInt(int64(settings.Quota), 10)})
	}
	own := placement(&member{}, urls{}, "", "")
	for _, flag := range settings.Flags {
		// With config-file, etcd would ignore all its other flags.
		if _, taken := lookUp(own, flag.Name); taken || flag.Name == "config-file" {
			return nil, fmt.Errorf("the etcd flag %q is the run's own to set; remove it from cluster.flags", flag.Name)
		}
	}
	translated, err := translate(settings.Flags, minor)
	return append(flags, translated...), err
}

// urls are where a member listens, and where its peers are told to look for it.
type urls struct{ client, peer, advertised string }

// placement gives the flags that say who and where a member is.
func placement(m *member, at urls, peers, token string) []scenarios.Flag {
	return []scenarios.Flag{
		{Name: "name", Value: m.name},
		{Name: "data-dir", Value: m.dir},
		{Name: "listen-client-urls", Value: at.client},
		{Name: "advertise-client-urls", Value: at.client},
		{Name: "listen-peer-urls", Value: at.peer},
		{Name: "initial-advertise-peer-urls", Value: at.advertised},
		{Name: "initial-cluster", Value: peers},
		{Name: "initial-cluster-token", Value: token},
		// The default would be the journal, for a child of process 1.
		{Name: "log-outputs", Value: "stderr"},
	}
}

func arguments(flags []scenarios.Flag) []string {
	var args []string
	for _, flag := range flags {
		args = append(args, "--"+flag.Name+"="+flag.Value)
	}
	return args
}

// lookUp gives the value that etcd will take for a flag.
func lookUp(flags []scenarios.Flag, name string) (string, bool) {
	for _, flag := range slices.Backward(flags) {
		if flag.Name == name {
			return flag.Value, true
		}
	}
	return "", false
}

// number gives a flag's value as etcd reads it, or zero. etcd itself will object
// to one that is not a number.
func number(flags []scenarios.Flag, name string) int64 {
	text, _ := lookUp(flags, name)
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		return 0
	}
	return n
}

// quota gives the quota in force, or zero if a negative flag has turned it off.
func quota(flags []scenarios.Flag) int64 {
	const etcdDefault = 2 << 30
	if n := number(flags, quotaFlag); n != 0 {
		return max(n, 0)
	}
	return etcdDefault
}

func electionTimeout(flags []scenarios.Flag) time.Duration {
	const etcdDefault, etcdMax = 1000, 50_000
	return time.Duration(min(max(number(flags, "election-timeout"), etcdDefault), etcdMax)) * time.Millisecond
}

// flagNotices warns of flags that make a run look better than a real cluster would.
func flagNotices(flags []scenarios.Flag) []history.Notice {
	for _, flag := range flags {
		if on, _ := strconv.ParseBool(flag.Value); on && flag.Name == "unsafe-no-fsync" {
			return []history.Notice{{ID: "no-fsync", Text: "With unsafe-no-fsync, etcd never waits for its disk, so the disk figures mean nothing and latency is too low."}}
		}
	}
	return nil
}

// autoCompacts says whether the members may compact without being asked.
func autoCompacts(flags []scenarios.Flag) bool {
	return slices.ContainsFunc(flags, func(f scenarios.Flag) bool { return f.Name == "auto-compaction-retention" && f.Value != "0" })
}
