package compare

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/etcdbench/etcdbench/results"
)

// Options says what counts as a regression.
type Options struct {
	// Threshold is the share of the old median that a worsening must exceed.
	Threshold float64 `json:"threshold"`
	// Alpha bounds the chance that equal set-ups give a regression in any test.
	Alpha float64 `json:"alpha"`
	// Metrics names those that gate.
	Metrics []string `json:"metrics"`
}

// Defaults returns options under which five runs a side are enough.
func Defaults() Options {
	return Options{
		Threshold: 0.1, Alpha: 0.05,
		Metrics: []string{"latency.p50", "latency.p99", "error-rate", "throughput", "watch-lag.p99", "wal-fsync.mean"},
	}
}

// Validate says what is wrong with the options, in the words of their flags.
func (o Options) Validate() error {
	var errs []error
	if !(o.Threshold >= 0) || math.IsInf(o.Threshold, 0) {
		errs = append(errs, errors.New("--threshold must be a share of zero or more, such as 10%"))
	}
	if !(o.Alpha > 0 && o.Alpha <= 0.5) {
		errs = append(errs, fmt.Errorf("--alpha is %v; it must be above 0 and at most 0.5, such as 0.05", o.Alpha))
	}
	catalog := results.Catalog()
	for _, name := range o.Metrics {
		nearest := slices.MinFunc(catalog, func(a, b results.Metric) int {
			return levenshtein.ComputeDistance(name, a.Name) - levenshtein.ComputeDistance(name, b.Name)
		})
		if nearest.Name != name {
			errs = append(errs, fmt.Errorf("--metric %q is not a metric; did you mean %q?", name, nearest.Name))
		} else if worseDirection(name) == neither {
			errs = append(errs, fmt.Errorf("--metric %q cannot gate, since neither more nor less of it is worse", name))
		}
	}
	return errors.Join(errs...)
}

// A direction is the sign of a change for the worse.
type direction float64

const (
	down    direction = -1
	neither direction = 0
	up      direction = 1
)

func worseDirection(metric string) direction {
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
