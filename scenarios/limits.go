package scenarios

import "github.com/etcdbench/etcdbench/units"

// Scenario files come from strangers, so the work that one can cause is bounded.
// The limits of single fields are in their tags.
const (
	maxFileSize = units.MiB
	// maxTokens counts words and punctuation marks, but not comments.
	maxTokens = 100_000
	// maxValues counts keys and values, with every alias expanded.
	maxValues       = 100_000
	maxKeys         = 10_000
	maxDepth        = 16
	maxKeyLength    = 100
	maxTextLength   = 4096
	maxNameLength   = 63
	maxScenarioName = 200
	// maxItems bounds the workloads, the faults and the expectations, each.
	maxItems   = 500
	maxCSVSize = 8 * units.MiB
	// maxPoints bounds the points of all rates together.
	maxPoints = 10_000
	// maxMemory bounds what the harness may need for all workloads together.
	maxMemory = 4 * units.GiB
)
