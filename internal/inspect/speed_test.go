package inspect

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"testing"
	"time"

	etcdutl "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/internal/inspect/storetest"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// peakHeap gives the most that the heap held while do ran, its garbage included.
func peakHeap(do func()) (peak uint64) {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	for sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; ; {
		metrics.Read(sample)
		peak = max(peak, sample[0].Value.Uint64())
		select {
		case <-done:
			return peak
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// BenchmarkSnapshotOf2GiB takes turns with etcdutl. Half of the keys are written twice.
func BenchmarkSnapshotOf2GiB(b *testing.B) {
	b.Run("a million keys", func(b *testing.B) { benchmarkSnapshot(b, 1_000_000, 1100) })
	b.Run("large values", func(b *testing.B) { benchmarkSnapshot(b, 13_500, 100_000) })
}

func benchmarkSnapshot(b *testing.B, keys, size int) {
	path := b.TempDir() + "/snapshot.db"
	// The store is gone, with its memory, once the step that made it has ended.
	b.Run("make", func(b *testing.B) {
		s, content := storetest.New(b, nil), value(protobufMagic, size)
		made := 0
		beat(b, s, 100, 50, func() {
			for range keys * 313 / 10_000 {
				n := made % keys
				s.Set(fmt.Sprintf("/registry/kind%d/namespace-%d/object-with-a-long-name-%08d", n%20, n%500, n), content)
				made++
			}
		})
		testutil.Must(b, os.Rename(s.Save(), path))
		// Writing it back to the disk would slow whoever reads first.
		syscall.Sync()
		b.SkipNow()
	})
	b.Run("read", func(b *testing.B) {
		// etcd's metrics hold on to the latest store.
		storetest.New(b, nil)
		var ours, theirs time.Duration
		var heap uint64
		var report *Report
		for b.Loop() {
			began := time.Now()
			heap = max(heap, peakHeap(func() {
				var err error
				if report, err = Path(b.Context(), path, usual); err != nil {
					b.Error(err)
				}
			}))
			ours += time.Since(began)
			runtime.GC()
			began = time.Now()
			_, err := etcdutl.NewV3(zap.NewNop()).Status(path)
			testutil.Must(b, err)
			theirs += time.Since(began)
		}
		b.ReportMetric(ours.Seconds()/theirs.Seconds(), "of-etcdutl")
		b.ReportMetric(ours.Seconds()/float64(b.N), "s")
		b.ReportMetric(float64(heap)/1e6, "heap-MB")
		b.ReportMetric(float64(report.Space.Size)/(1<<30), "GiB")
		b.ReportMetric(float64(report.Source.Keys), "keys")
	})
}
