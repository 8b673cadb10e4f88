package local

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/scenarios"
)

// BenchmarkIdleDiskFilter gives the throughput that a cluster loses by a disk fault
// that is planned and not in force. A cluster with the plan and one without take
// short turns, so that both see the same machine. A kill installs no filter, so
// that case shows the noise.
func BenchmarkIdleDiskFilter(b *testing.B) {
	idleCost(b, "kill", "slow-disk", "disk-full", "power-loss")
}

// BenchmarkIdleProxy does the same for the proxies on peer links, and on all links.
func BenchmarkIdleProxy(b *testing.B) { idleCost(b, "partition", "zone-loss") }

func idleCost(b *testing.B, types ...string) {
	const pairs = 40
	for _, planned := range types {
		b.Run(planned, func(b *testing.B) {
			plain, filtered := timedPuts(b), timedPuts(b, faults.Spec{Type: planned})
			var n, sum, squares float64
			for b.Loop() {
				for pair := range pairs {
					var without, with time.Duration
					if pair%2 == 0 {
						without, with = plain(), filtered()
					} else {
						with, without = filtered(), plain()
					}
					ratio := math.Log(without.Seconds() / with.Seconds())
					n, sum, squares = n+1, sum+ratio, squares+ratio*ratio
				}
			}
			mean := sum / n
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(1-math.Exp(mean)), "%lost")
			b.ReportMetric(100*2*math.Sqrt((squares/n-mean*mean)/(n-1)), "%margin")
		})
	}
}

// timedPuts starts three members, and returns a function that times one turn on them.
func timedPuts(b *testing.B, planned ...faults.Spec) func() time.Duration {
	const writers, putsEach = 32, 25
	cfg := Config{
		Settings: scenarios.Cluster{Members: 3}, DataDirs: []string{b.TempDir()}, LogDir: b.TempDir(),
		Recorder: &memoryRecorder{}, Faults: planned,
	}
	cfg.Binary, _, _ = strings.Cut(os.Getenv(stockBinaries), ":")
	if err := CheckDisks(cfg); err != nil {
		b.Skip(err)
	}
	c, err := Start(b.Context(), cfg)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = c.Stop() })
	// A follower would add a hop to one cluster of a pair and not to the other.
	leader, err := c.Leader(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	endpoint := c.Members()[slices.Index(cfg.Settings.MemberNames(), leader)].Endpoint
	if route := c.Terms().Route; route != nil {
		endpoint = route(leader, leader)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = client.Close() })
	value := strings.Repeat("v", 1024)
	return func() time.Duration {
		began := time.Now()
		var writing errgroup.Group
		for writer := range writers {
			writing.Go(func() (err error) {
				for i := 0; i < putsEach && err == nil; i++ {
					_, err = client.Put(b.Context(), fmt.Sprint(writer, "/", i), value)
				}
				return err
			})
		}
		if err := writing.Wait(); err != nil {
			b.Fatal(err)
		}
		return time.Since(began)
	}
}
