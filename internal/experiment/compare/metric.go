package compare

import (
	"strings"

	"github.com/etcdbench/etcdbench/results"
)

// A way is the sign of a change for the worse.
type way float64

const (
	down    way = -1
	neither way = 0
	up      way = 1
)

func worseWay(metric string) way {
	switch metric {
	case "throughput", "throughput.writes", "operations", "writes", "projected.quota-in", "voters.end":
		return down
	case "offered", "offered.writes", "compactions", "snapshots", "leases-expired", "leases-granted",
		"raft-entries", "keys.max", "keys.end", "reclaimed", "snapshot-keys":
		return neither
	}
	return up
}

func isTail(metric string) bool { return strings.Contains(metric, ".p9") }

// floor is the change that is too small to matter, however small the old value.
func floor(m results.Metric) float64 {
	switch m.Unit {
	case results.Seconds:
		switch {
		case strings.HasSuffix(m.Name, ".p50"):
			return 0.00025
		case strings.HasSuffix(m.Name, ".mean"):
			return 0.001
		case isTail(m.Name):
			return 0.002
		}
		return 0.1
	case results.Ratio:
		return 0.001
	case results.Bytes:
		return 1 << 20
	case results.BytesPerSecond:
		return 1 << 10
	case results.PerSecond:
		return 1
	case results.Count:
	}
	return 0
}
