package run

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// PictureFile is the name in a result folder of porcupine's picture of a violation.
const PictureFile = "counterexample.html"

// Judge checks and evaluates a history file. If ctx ends first, the result has its
// figures but no verdict.
func Judge(ctx context.Context, file string) (*results.Result, error) {
	records := history.Open(file)
	report, err := checker.Check(ctx, records)
	if err != nil && errors.Is(err, ctx.Err()) {
		report = checker.Report{Verdict: checker.Unknown}
	} else if err != nil {
		return nil, err
	}
	return results.Evaluate(records, report)
}

// Save writes all that follows from a history into its folder.
func Save(result *results.Result, dir string) error {
	err := result.Save(dir)
	if draw := Picture(result); draw != nil {
		var page bytes.Buffer
		if drawErr := draw.Picture(&page); drawErr != nil {
			return errors.Join(err, drawErr)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, PictureFile), page.Bytes(), 0o666))
	}
	return err
}

// Picture returns the violation that has a picture, or nil.
func Picture(result *results.Result) *checker.Violation {
	for _, v := range result.Consistency.Violations {
		if v.Picture != nil {
			return &v
		}
	}
	return nil
}
