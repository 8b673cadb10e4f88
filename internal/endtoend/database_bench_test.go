package endtoend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/units"
)

// BenchmarkLargeDatabase gives each cost a run of its own, on three members under a light load.
func BenchmarkLargeDatabase(b *testing.B) {
	b.Setenv("ETCDBENCH_CACHE", b.TempDir())
	for _, size := range []units.Size{200 * units.MiB, 2 * units.GiB} {
		b.Run(size.String(), func(b *testing.B) {
			for b.Loop() {
				idle := onLargeDatabase(b, size, "duration=2s").Metrics
				b.ReportMetric(idle["start-time"], "start-s")
				b.ReportMetric(idle["memory.max"]/float64(units.MiB), "idle-MiB")

				// The API server fills its cache in pages of this length.
				lists := onLargeDatabase(b, size, "workloads=[{type: lease-heartbeats}, {type: list-storm, preloaded: /registry/, rate: max, clients: 1, limit: 10000}]")
				b.ReportMetric(lists.Workloads[1].Metrics["latency.p50"], "list-s")
				b.ReportMetric(lists.Metrics["memory.max"]/float64(units.MiB), "listing-MiB")

				b.ReportMetric(onLargeDatabase(b, size, "faults=[{type: defrag, member: follower}]").Faults[0].Metrics["took"], "defrag-s")
				b.ReportMetric(onLargeDatabase(b, size, "faults=[{type: snapshot}]").Faults[0].Metrics["took"], "snapshot-s")
				b.ReportMetric(onLargeDatabase(b, size, "faults=[{type: replace-member}]").Faults[0].Metrics["took.catch-up"], "catch-up-s")
			}
		})
	}
}

func onLargeDatabase(b *testing.B, size units.Size, override string) *results.Result {
	b.Helper()
	dir, duration := b.TempDir(), 20*time.Second+time.Duration(size/units.GiB)*25*time.Second
	text := fmt.Sprintf("{duration: %v, cluster: {quota: 8GiB, preload: {size: %v}}, workloads: [{type: lease-heartbeats}]}", duration, size)
	if err := os.WriteFile(filepath.Join(dir, "large.yaml"), []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(b.Context(), "etcdbench", "run", "large.yaml", "--json", "--set", override)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	result, failure := new(results.Result), cmd.Run()
	if err := json.Unmarshal(stdout.Bytes(), result); err != nil || failure != nil {
		b.Fatalf("with %s: %v %q\n%s", override, failure, result.Reasons, &stderr)
	}
	for _, w := range result.Workloads {
		if w.Type == "list-storm" && w.Metrics["errors"] > 0 {
			b.Fatalf("a list failed: %v", result.Errors)
		}
	}
	return result
}
