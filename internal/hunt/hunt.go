// Package hunt has what the searches for bugs in etcd share.
//
// Package explore runs scenarios that it draws at random, and package shrink cuts a failing one
// down. Both make many runs through a Runner, and both must tell whether two runs failed in the
// same way, though no two have the same keys, revisions or times. Symptoms answers that: it
// reduces a result to its violations, crashes and broken expectations, each with a signature from
// which all that differs between repeats is left out.
package hunt

import (
	"context"

	"github.com/etcdbench/etcdbench/results"
)

// A Runner runs the text of a scenario file, and saves the result in a folder that it
// makes. An error means that the harness failed; a result may still come with it.
// It returns soon after ctx ends, and may be called by several goroutines at once.
type Runner func(ctx context.Context, source []byte, dir string) (*results.Result, error)

// Etcd is what the members run.
type Etcd struct {
	Release string `json:"release"`
	// Path is absolute, and empty for the embedded release.
	Path string `json:"path,omitempty"`
}

// Flag is what a command line needs to run this etcd, with a space before it.
func (e Etcd) Flag(quote func(string) string) string {
	if e.Path == "" {
		return ""
	}
	return " --etcd " + quote(e.Path)
}
