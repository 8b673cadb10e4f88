package render

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/etcdbench/etcdbench/results"
)

// Files writes summary.md, junit.xml and bench.txt into a result's directory.
func Files(r *results.Result, dir string) error {
	var errs []error
	for _, file := range []struct {
		name  string
		write func(io.Writer, *results.Result) error
	}{{"summary.md", Markdown}, {"junit.xml", junit}, {"bench.txt", benchmarkLines}} {
		var text bytes.Buffer
		err := file.write(&text, r)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, file.name), text.Bytes(), 0o666)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// title names a run's scenario with its variant.
func title(r *results.Result) string {
	if r.Variant != "" {
		return r.Scenario + " (" + r.Variant + ")"
	}
	return r.Scenario
}
