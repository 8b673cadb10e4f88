//go:build unix

package crosscheck

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

var keep = flag.String("keep", "", "a folder in which to keep the histories of the benchmark")

// checksPerTurn lets the checker run long enough to pay for collecting its garbage.
const checksPerTurn = 20

// BenchmarkSideBySide times both judges on one valid history. It counts CPU time,
// and they take turns, so that a busy machine favours neither. Run it with -cpu 1:
// with more, idle processors spend time on garbage that counts against the validator.
func BenchmarkSideBySide(b *testing.B) {
	for _, variant := range []struct {
		name    string
		unknown float64
	}{{"all-answered", 0}, {"some-unknown", 0.02}} {
		b.Run(variant.name, func(b *testing.B) {
			t := generate(rand.New(rand.NewPCG(1, 0)), shape{
				calls: 10_000 - 2, clients: 8, keys: 10, unknown: variant.unknown, fullWatch: true, closed: true,
			})
			in, records := t.input(), t.records()
			path := save(b, filepath.Join(cmp.Or(*keep, b.TempDir()), variant.name+".bin"), records)
			checking := func(records history.Records) func() judgement {
				return func() judgement {
					j, err := check(b.Context(), records)
					if err != nil {
						b.Fatal(err)
					}
					return j
				}
			}
			var validator, inMemory, fromFile time.Duration
			for b.Loop() {
				validator += meanTime(b, 1, in.validate)
				inMemory += meanTime(b, checksPerTurn, checking(history.Of(records)))
				fromFile += meanTime(b, checksPerTurn, checking(history.Open(path)))
			}
			perTurn := func(d time.Duration) float64 { return d.Seconds() * 1000 / float64(b.N) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(perTurn(validator), "validator-ms")
			b.ReportMetric(perTurn(inMemory), "check-ms")
			b.ReportMetric(perTurn(fromFile), "check-file-ms")
			b.ReportMetric(validator.Seconds()/inMemory.Seconds(), "ratio")
			b.ReportMetric(validator.Seconds()/fromFile.Seconds(), "ratio-file")
		})
	}
}

// meanTime starts from a collected heap, so that no judge pays for the other's garbage.
func meanTime(b *testing.B, runs int, judge func() judgement) time.Duration {
	runtime.GC()
	start := cpuTime(b)
	for range runs {
		if j := judge(); j.verdict != checker.OK {
			b.Fatalf("a valid history got the verdict %s: %s", j.verdict, j.reason)
		}
	}
	return (cpuTime(b) - start) / time.Duration(runs)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func save(b *testing.B, path string, records []history.Record) string {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w, err := history.NewWriter(file, &history.Header{Started: time.Now()})
	if err != nil {
		b.Fatal(err)
	}
	for _, r := range records {
		w.Append(r)
	}
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
	if err := file.Close(); err != nil {
		b.Fatal(err)
	}
	return path
}
