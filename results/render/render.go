// Package render writes results for people to read.
package render

import (
	"errors"
	"io"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/results"
)

// Options says how to render.
type Options struct {
	// Color allows a terminal's escape codes.
	Color bool
	// Dir is the result folder, which a summary names at its end if it is set.
	Dir string
}

// Summary writes a result on one screen, with the verdict first.
func Summary(io.Writer, *results.Result, Options) error { return errors.ErrUnsupported }

// Consistency writes each property's verdict, then each violation with its evidence.
func Consistency(io.Writer, checker.Report, Options) error { return errors.ErrUnsupported }
