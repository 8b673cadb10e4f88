package judge

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestASavedVerdictStandsOnlyIfACheckWouldGiveTheSame(t *testing.T) {
	// No check gives this count, so it shows where a verdict came from.
	const marked = 1 << 30
	mark := func(file string, r *results.Result) {
		r.Consistency.Operations = marked
		r.CheckDigest = checkDigest(fingerprint(file), r.Consistency)
	}
	for name, test := range map[string]struct {
		change func(file string, saved *results.Result) error
		reused bool
	}{
		"the same":  {func(string, *results.Result) error { return nil }, true},
		"no digest": {func(_ string, r *results.Result) error { r.CheckDigest = ""; return nil }, false},
		"edited":    {func(_ string, r *results.Result) error { r.Consistency.Properties[0].Cases++; return nil }, false},
		"cut off": {func(file string, _ *results.Result) error {
			info, err := os.Stat(file)
			if err != nil {
				return err
			}
			return os.Truncate(file, info.Size()-1)
		}, false},
		"another build": {func(file string, r *results.Result) error {
			own := build
			build = func() string { return "another" }
			mark(file, r)
			build = own
			return nil
		}, false},
		"interrupted": {func(file string, r *results.Result) error {
			r.Consistency = checker.Report{Verdict: checker.Unknown}
			mark(file, r)
			return nil
		}, false},
		"a violation": {func(file string, r *results.Result) error {
			r.Consistency.Verdict = checker.Violated
			mark(file, r)
			return nil
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				if err != nil {
					t.Fatal(err)
				}
			}
			dir := t.TempDir()
			must(os.CopyFS(dir, os.DirFS("../../testdata/results/v1")))
			file := filepath.Join(dir, history.FileName)
			first, err := File(t.Context(), file)
			must(err)
			must(first.Save(dir))
			saved, err := results.Load(dir)
			must(err)
			if digest := checkDigest(fingerprint(file), saved.Consistency); digest == "" || digest != saved.CheckDigest {
				t.Fatalf("it saved the digest %q, want %q", saved.CheckDigest, digest)
			}
			mark(file, saved)
			must(test.change(file, saved))
			again, err := FileAgain(t.Context(), file, saved)
			must(err)
			if reused := again.Consistency.Operations == marked; reused != test.reused || len(again.Trace().Members) == 0 {
				t.Errorf("the verdict was reused: %t, and %d members have charts", reused, len(again.Trace().Members))
			}
		})
	}
}
