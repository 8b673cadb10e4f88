package results_test

import (
	"bytes"
	"flag"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/google/go-cmp/cmp"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func save(t *testing.T, r *results.Result, dir string) {
	t.Helper()
	if err := r.Save(dir); err != nil {
		t.Fatal(err)
	}
}

// Scripts depend on every name in the golden file.
func TestResultFile(t *testing.T) {
	got := jsonOf(t, complete().evaluate(t))
	if *update {
		if err := os.WriteFile("testdata/result.json", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, "testdata/result.json"), got); diff != "" {
		t.Errorf("result.json changed (-want +got); if that is meant, run the test with -update:\n%s", diff)
	}
}

func TestSaveAndLoad(t *testing.T) {
	dir, r := t.TempDir(), complete()
	r.header.Seed = math.MaxUint64
	result := r.evaluate(t)
	save(t, result, dir)
	log := read(t, dir, "latency.hlog")
	loaded, err := results.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(jsonOf(t, result), jsonOf(t, loaded)); diff != "" {
		t.Error(diff)
	}
	save(t, loaded, dir)
	if read(t, dir, "latency.hlog") != log {
		t.Error("saving a loaded result changed latency.hlog")
	}
}

func TestFailedSaveLeavesTheOldResult(t *testing.T) {
	dir, result := t.TempDir(), complete().evaluate(t)
	save(t, result, dir)
	before := read(t, dir, "result.json")
	result.Metrics["cpu"] = math.NaN()
	if result.Save(dir) == nil || result.Save(filepath.Join(dir, "missing")) == nil {
		t.Error("no error")
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 || read(t, dir, "result.json") != before {
		t.Errorf("the folder changed, and holds %v", files)
	}
}

func TestLoadRefuses(t *testing.T) {
	for content, problem := range map[string]string{
		`{"version": 2, "outcome": {"new": "shape"}}`:   "format version 2, and this etcdbench reads up to 1; use a later etcdbench",
		`{"version": 1, "outcome": "fine"}`:             "not an etcdbench result",
		`{"version": 1, "outcome": "pass", "seed": ""}`: "not an etcdbench result",
		`{"outcome": "pass"}`:                           "not an etcdbench result",
		`{"version": 1, "outc`:                          "not an etcdbench result",
		``:                                              "not an etcdbench result",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "result.json"), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := results.Load(dir); err == nil {
			t.Errorf("%s was loaded", content)
		} else {
			wantText(t, err.Error(), problem)
		}
	}
	if _, err := results.Load(t.TempDir()); err == nil {
		t.Error("an empty folder was loaded")
	}
}

func TestLatencyLogReadsBack(t *testing.T) {
	dir, r := t.TempDir(), stalled()
	r.header.Workloads = append(r.header.Workloads, history.Workload{Name: "odd, name", End: 10 * s})
	r.op(7*s, 3*ms, history.Completed).Workload = "odd, name"
	result := r.evaluate(t)
	save(t, result, dir)

	sum := hdr.New(1, int64(time.Hour), 3)
	starts := map[string][]time.Duration{}
	in := hdr.NewHistogramLogReader(bytes.NewBufferString(read(t, dir, "latency.hlog")))
	for {
		h, err := in.NextIntervalHistogram()
		if err != nil {
			t.Fatal(err)
		}
		if h == nil {
			break
		}
		if length := h.EndTimeMs() - h.StartTimeMs(); length != 1000 {
			t.Errorf("an interval lasts %d ms", length)
		}
		starts[h.Tag()] = append(starts[h.Tag()], time.UnixMilli(h.StartTimeMs()).Sub(r.header.Started)-origin)
		if h.Tag() == "w" {
			sum.Merge(h)
		}
	}
	wanted := map[string][]time.Duration{"w": {0, s, 2 * s, 3 * s, 4 * s, 5 * s, 6 * s, 7 * s, 8 * s, 9 * s}, "odd__name": {7 * s}}
	if diff := cmp.Diff(wanted, starts); diff != "" {
		t.Error(diff)
	}
	if sum.TotalCount() != 5000 {
		t.Errorf("the log holds %d operations, want 5000", sum.TotalCount())
	}
	want(t, result.Workloads[0].Metrics, results.Metrics{"latency.p99": time.Duration(sum.ValueAtPercentile(99)).Seconds()})
}
