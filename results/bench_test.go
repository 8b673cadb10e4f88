//go:build linux

package results_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/internal/synthetic"
)

var histories = flag.String("histories", "",
	"a directory in which BenchmarkSynthetic keeps its histories, for its next run and for the command check")

// BenchmarkSynthetic measures all of a result but the check, from a file. Pick one case, as with
// -bench Synthetic/^5M -benchtime 1x: a million requests take 75 MB of disk.
func BenchmarkSynthetic(b *testing.B) {
	requests := func(millions int) synthetic.Run {
		return synthetic.Run{
			Duration: time.Duration(millions*1e6) * s / 14_000, Rate: 14_000, Keys: 150_000, Workloads: 1,
			FaultEvery: time.Minute, Compaction: 30 * s,
		}
	}
	soak := func(length time.Duration, rate int) synthetic.Run {
		return synthetic.Run{
			Duration: length, Rate: rate, Keys: 10_000, Workloads: 4, FaultEvery: 20 * s, Compaction: 5 * time.Minute,
			StallAt: length/2 + 2*s,
		}
	}
	for _, c := range []struct {
		name string
		run  synthetic.Run
	}{
		{"1M", requests(1)}, {"5M", requests(5)}, {"50M", requests(50)},
		{"hour", soak(time.Hour, 50)}, {"3-hours", soak(3*time.Hour, 50)}, {"day", soak(24*time.Hour, 50)},
		{"busy-day", soak(24*time.Hour, 2000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := filepath.Join(cmp.Or(*histories, b.TempDir()), c.name)
			path := writeOnce(b, dir, c.run.Records)
			debug.FreeOSMemory()
			// That resets the peak.
			if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
				b.Fatal(err)
			}
			before := cpuSeconds(b)
			for b.Loop() {
				if err := evaluateFile(b, path).Save(dir); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpuSeconds(b)-before)/float64(b.N), "cpu-s/op")
			b.ReportMetric(peakResident(b)/1e6, "peak-MB")
		})
	}
}

func evaluateFile(b *testing.B, path string) *results.Result {
	r, err := results.Evaluate(history.Open(path), checker.Report{Verdict: checker.OK})
	if err != nil {
		b.Fatal(err)
	}
	return r
}

func writeOnce(b *testing.B, dir string, records history.Records) (path string) {
	path = filepath.Join(dir, history.FileName)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	must(os.MkdirAll(dir, 0o777))
	file, err := os.Create(path + ".tmp")
	must(err)
	var w *history.Writer
	for record, unread := range records {
		must(unread)
		if header, isHeader := record.(*history.Header); isHeader {
			w, err = history.NewWriter(file, header)
			must(err)
		} else {
			w.Append(record)
		}
	}
	must(w.Close())
	must(file.Close())
	must(os.Rename(file.Name(), path))
	return path
}

func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func peakResident(b *testing.B) (bytes float64) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kilobytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	if err != nil {
		b.Fatal(err)
	}
	return kilobytes * 1024
}
