package tuning

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/scenarios"
)

const (
	// Experimental started the name of a flag until it graduated.
	Experimental = "experimental-"
	gatesFlag    = "feature-gates"
	// gatesSince is the minor version that brought gatesFlag.
	gatesSince = 6
)

// graduated gives the minor version in which a flag lost the prefix experimental.
var graduated = map[string]int{
	"backend-bbolt-freelist-type":          5,
	"bootstrap-defrag-threshold-megabytes": 6,
	"compact-hash-check-time":              6,
	"compaction-batch-limit":               6,
	"compaction-sleep-interval":            6,
	"corrupt-check-time":                   6,
	"downgrade-check-time":                 6,
	"memory-mlock":                         6,
	"peer-skip-client-san-verification":    6,
	"snapshot-catchup-entries":             6,
	"warning-apply-duration":               6,
	"warning-unary-request-duration":       6,
	"watch-progress-notify-interval":       6,
}

// gate is a feature gate that took the place of a flag.
type gate struct{ name, flag string }

var gates = []gate{
	{"CompactHashCheck", "experimental-compact-hash-check-enabled"},
	{"InitialCorruptCheck", "experimental-initial-corrupt-check"},
	{"LeaseCheckpoint", "experimental-enable-lease-checkpoint"},
	{"LeaseCheckpointPersist", "experimental-enable-lease-checkpoint-persist"},
	{"StopGRPCServiceOnDefrag", "experimental-stop-grpc-service-on-defrag"},
	{"TxnModeWriteWithSharedBuffer", "experimental-txn-mode-write-with-shared-buffer"},
}

// Translate spells flags as etcd 3.minor does, so that one scenario serves to
// compare versions. It never drops a setting: one that the version lacks is an
// error here, or when the member starts.
func Translate(flags []scenarios.Flag, minor int) ([]scenarios.Flag, error) {
	var spelled []scenarios.Flag
	for _, flag := range flags {
		parts, err := respell(flag, minor)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			switch value, given := LookUp(spelled, part.Name); {
			case !given:
				spelled = append(spelled, part)
			case value != part.Value:
				return nil, fmt.Errorf("cluster.flags sets %q to both %q and %q, under its old and new names; remove one of them",
					strings.TrimPrefix(part.Name, gatePrefix), value, part.Value)
			}
		}
	}
	return joinGates(spelled), nil
}

// gatePrefix marks a single gate as if it were a flag, until joinGates.
const gatePrefix = gatesFlag + "="

func respell(flag scenarios.Flag, minor int) ([]scenarios.Flag, error) {
	if flag.Name == gatesFlag {
		return splitGates(flag.Value, minor)
	}
	plain := strings.TrimPrefix(flag.Name, Experimental)
	since, renamed := graduated[plain]
	i := slices.IndexFunc(gates, func(g gate) bool { return g.flag == flag.Name })
	switch {
	case renamed && minor >= since:
		flag.Name = plain
	case renamed:
		flag.Name = Experimental + plain
	case i >= 0 && minor >= gatesSince:
		flag.Name = gatePrefix + gates[i].name
	}
	return []scenarios.Flag{flag}, nil
}

func splitGates(list string, minor int) ([]scenarios.Flag, error) {
	var flags []scenarios.Flag
	for setting := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(setting, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch i := slices.IndexFunc(gates, func(g gate) bool { return g.name == name }); {
		case name == "" && value == "":
		case minor >= gatesSince:
			flags = append(flags, scenarios.Flag{Name: gatePrefix + name, Value: value})
		case i >= 0:
			flags = append(flags, scenarios.Flag{Name: gates[i].flag, Value: value})
		default:
			return nil, fmt.Errorf("etcd 3.%d has nothing like the feature gate %q; remove it from cluster.flags", minor, name)
		}
	}
	return flags, nil
}

func joinGates(flags []scenarios.Flag) []scenarios.Flag {
	var (
		joined   []scenarios.Flag
		settings []string
	)
	for _, flag := range flags {
		if name, ok := strings.CutPrefix(flag.Name, gatePrefix); ok {
			settings = append(settings, name+"="+flag.Value)
		} else {
			joined = append(joined, flag)
		}
	}
	if settings != nil {
		joined = append(joined, scenarios.Flag{Name: gatesFlag, Value: strings.Join(settings, ",")})
	}
	return joined
}
