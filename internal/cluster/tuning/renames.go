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

func joinGates(flags []scenarios.Flag) (joined []scenarios.Flag) {
	var settings []string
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

// CommandLine follows the names under which a real member would have its settings. Those
// stay when its binary changes, whereas Translate would spell them anew. The zero value
// has none.
type CommandLine struct{ settings []setting }

// setting has the name that etcd 3.7 gives it, and the flag by which a member got it.
type setting struct {
	name string
	flag scenarios.Flag
}

// bothSpellings is the minor version that still takes the names which it has deprecated.
const bothSpellings = 6

func knows(name string, minor int) bool {
	plain, experimental := strings.CutPrefix(name, Experimental)
	since, renamed := graduated[plain]
	switch {
	case name == gatesFlag:
		return minor >= gatesSince
	case renamed && experimental:
		return minor < since || since == bothSpellings && minor == bothSpellings
	case renamed:
		return minor >= since
	case slices.ContainsFunc(gates, func(g gate) bool { return g.flag == name }):
		return minor <= bothSpellings
	}
	return true
}

// spell gives a setting as the one flag that etcd 3.minor has for it.
func spell(flag scenarios.Flag, minor int) (scenarios.Flag, error) {
	spelled, err := Translate([]scenarios.Flag{flag}, minor)
	if err != nil {
		return flag, err
	}
	return spelled[0], nil
}

// Start is a start of etcd 3.minor with the flags so far, and with more that take the
// place of those for the same settings. Its error names a flag that would stop it.
func (c *CommandLine) Start(minor int, more []scenarios.Flag) error {
	for _, flag := range more {
		parts, err := respell(flag, bothSpellings+1)
		if err != nil {
			return err
		}
		for _, part := range parts {
			given := setting{part.Name, scenarios.Flag{Name: flag.Name, Value: part.Value}}
			if flag.Name == gatesFlag {
				given.flag = joinGates([]scenarios.Flag{part})[0]
			}
			if !knows(flag.Name, minor) {
				if given.flag, err = spell(given.flag, minor); err != nil {
					return err
				}
			}
			c.settings = slices.DeleteFunc(c.settings, func(s setting) bool { return s.name == given.name })
			c.settings = append(c.settings, given)
		}
	}
	for _, s := range c.settings {
		if knows(s.flag.Name, minor) {
			continue
		}
		known, err := spell(s.flag, minor)
		if err != nil {
			return err
		}
		return fmt.Errorf("etcd 3.%d would not start with the flag %s, which the members have; change it to %s=%s",
			minor, s.flag.Name, known.Name, known.Value)
	}
	return nil
}
