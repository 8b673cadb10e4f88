package scenarios

import (
	"github.com/etcdbench/etcdbench/internal/series"
	"github.com/etcdbench/etcdbench/units"
)

// Scenario files come from strangers, so the work that one can cause is bounded.
// The limits of single fields are in their tags, and those of YAML in yamltree.
const (
	maxFileSize     = units.MiB
	maxDigits       = 100
	maxTextLength   = 4096
	maxNameLength   = 63
	maxScenarioName = 200
	// maxItems bounds the workloads, the faults and the expectations, each.
	maxItems = 500
	// maxPoints bounds the points of all rates together.
	maxPoints = series.MaxPoints
	// maxMemory bounds what the harness may need for all workloads together.
	maxMemory = 4 * units.GiB
)
