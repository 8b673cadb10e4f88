package results

import "github.com/etcdbench/etcdbench/history"

// clues is what the findings need of the traffic. The zero value is ready for use.
type clues struct {
	// findings is nil until they have been made.
	findings []Finding
}

func (c *clues) add(history.Record) {}
