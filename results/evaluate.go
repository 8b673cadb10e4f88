package results

import (
	"errors"
	"io"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

type latencyLog struct{}

func (*latencyLog) write(io.Writer) error { return nil }

// Evaluate turns a history and the checker's report on it into a result.
func Evaluate(history.Records, checker.Report) (*Result, error) { return nil, errors.ErrUnsupported }
