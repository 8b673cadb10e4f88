package results

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/results/internal/metrics"
)

const (
	formatVersion = 1
	resultFile    = "result.json"
	latencyFile   = "latency.hlog"
)

// WriteJSON writes the content of result.json.
func (r *Result) WriteJSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(r)
}

// Save writes result.json and latency.hlog into dir, which must exist. Neither is
// ever seen half written. A result from Load has no histograms, and leaves
// latency.hlog as it is.
func (r *Result) Save(dir string) error {
	// The verdict goes first, since it matters most on a disk that is filling up.
	if err := replaceFile(filepath.Join(dir, resultFile), r.WriteJSON); err != nil || r.log == nil {
		return err
	}
	return replaceFile(filepath.Join(dir, latencyFile), r.log.Write)
}

// Load reads the result.json in dir.
func Load(dir string) (*Result, error) {
	path := filepath.Join(dir, resultFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the result: %w", err)
	}
	// A later version may give other fields new types, so it is read on its own.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("%s is not an etcdbench result: %w", path, err)
	}
	if head.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this etcdbench reads up to %d; use a later etcdbench",
			path, head.Version, formatVersion)
	}
	var r Result
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s is not an etcdbench result: %w", path, err)
	}
	if r.Version < 1 || !slices.Contains(outcomes, r.Outcome) {
		return nil, fmt.Errorf("%s is not an etcdbench result: it lacks a version or a known outcome", path)
	}
	r.addCodes()
	return &r, nil
}

// addCodes gives a result that was saved without codes those that follow from its other
// fields. Its outcome and its sentences stay as they were saved.
func (r *Result) addCodes() {
	if r.Events != nil {
		r.Events.addCodes()
	}
	for i := range r.Expectations {
		e := &r.Expectations[i]
		e.Verdict = cmp.Or(e.Verdict, metrics.HeldIf(e.Held))
	}
	if r.ReasonDetails != nil {
		return
	}
	r.ReasonDetails = append([]Reason{}, violationReasons(r.Consistency)...)
	broken := expectationReasons(r.Expectations)
	add := func(code ReasonCode) {
		r.ReasonDetails = append(r.ReasonDetails, Reason{Code: code, Summary: strings.Join(r.Reasons, "; ")})
	}
	switch {
	case len(r.Crashes) > 0:
		add(ReasonCrash)
	case r.Outcome == Inconclusive:
		add(ReasonAborted)
	case r.Outcome == Fail && len(r.Reasons) > len(broken):
		// Nothing else fails a run.
		add(ReasonDeath)
	}
	r.ReasonDetails = append(r.ReasonDetails, broken...)
}

// replaceFile makes path hold all that write produces, or leaves it as it was.
func replaceFile(path string, write func(io.Writer) error) error {
	// os.CreateTemp would make the file private, whatever the umask.
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	file, err := os.Create(draft)
	if err != nil {
		return fmt.Errorf("save %s: %w", filepath.Base(path), err)
	}
	out := bufio.NewWriter(file)
	err = errors.Join(write(out), out.Flush(), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return fmt.Errorf("save %s: %w", filepath.Base(path), err)
	}
	return nil
}
