// Package plural words a number of things, in the figures that results use.
package plural

import "github.com/etcdbench/etcdbench/results"

// Count gives "1 member" or "3 members".
func Count[N int | int64 | float64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return results.Count.Format(float64(n)) + " " + noun
}
