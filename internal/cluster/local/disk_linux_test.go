package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// onVolumes runs a test on one member of the embedded etcd, and of each stock binary that is listed.
func onVolumes(t *testing.T, planned string, flags []scenarios.Flag, test func(*testing.T, *Cluster, *memoryRecorder)) {
	binaries := filepath.SplitList(os.Getenv(stockBinaries))
	for _, binary := range append([]string{""}, binaries...) {
		t.Run(filepath.Base("embedded/"+binary), func(t *testing.T) {
			cfg, rec := configure(t, 1, flags...)
			cfg.Binary, cfg.Faults = binary, []faults.Spec{{Type: planned}}
			if err := CheckDisks(cfg); err != nil {
				t.Skip(err)
			}
			test(t, start(t, cfg), rec)
		})
	}
}

func applyDiskRule(t *testing.T, c *Cluster, rule control.DiskRule) control.ActiveDiskRule {
	t.Helper()
	i, err := c.ApplyDiskRule("m0", rule)
	testutil.Must(t, err)
	return i
}

// keepWriting puts new keys until stop is called, which gives those acknowledged.
func keepWriting(t *testing.T, client *clientv3.Client, size int) (stop func() []string) {
	ctx, cancel := context.WithCancel(t.Context())
	var (
		acknowledged []string
		writing      sync.WaitGroup
	)
	prefix, value := fmt.Sprint(time.Now().UnixNano(), "/"), strings.Repeat("v", size)
	writing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := client.Put(ctx, fmt.Sprint(prefix, i), value); err == nil {
				acknowledged = append(acknowledged, fmt.Sprint(prefix, i))
			}
		}
	})
	stop = func() []string {
		cancel()
		writing.Wait()
		return acknowledged
	}
	t.Cleanup(func() { stop() })
	return stop
}

func TestNoDiskFaultNoFilter(t *testing.T) {
	cfg, _ := configure(t, 1)
	cfg.Faults = []faults.Spec{{Type: "kill"}}
	c := start(t, cfg)
	if p, err := c.running("m0"); err != nil || p.Disk != nil {
		t.Errorf("the member has a filter, or does not run: %v", err)
	}
	_, err := c.ApplyDiskRule("m0", control.DiskRule{})
	testutil.WantError(t, err, "no disk fault was planned")
}

func TestLatencyShowsInEtcdsHistogramAfterARestart(t *testing.T) {
	const latency = 20 * time.Millisecond
	onVolumes(t, "slow-disk", nil, func(t *testing.T, c *Cluster, _ *memoryRecorder) {
		applyDiskRule(t, c, control.DiskRule{WAL: true, Latency: latency})
		_, err := c.Kill(limited(t), "m0")
		testutil.Must(t, err)
		testutil.Must(t, c.Restart(limited(t), "m0"))
		put(t, connect(t, c, 0), "k", "v")
		metrics, err := c.Metrics(limited(t), "m0")
		testutil.Must(t, err)
		h := metrics.WALFsync
		if added := *metrics.WALFsyncAdded; h.Count == 0 || added < float64(h.Count)*latency.Seconds() || added > h.Sum {
			t.Errorf("etcd timed %d syncs at %vs, of which %vs is said to be added", h.Count, h.Sum, added)
		}
	})
}

func TestAStalledMemberCanBePausedThrottledAndKilled(t *testing.T) {
	onVolumes(t, "stall-disk", nil, func(t *testing.T, c *Cluster, rec *memoryRecorder) {
		stall := applyDiskRule(t, c, control.DiskRule{WAL: true, DB: true, Stall: true})
		stop := keepWriting(t, connect(t, c, 0), 1)
		testutil.Eventually(t, "a sync is held", func() bool { return stall.Tally().Hit > 0 })
		throttle, err := c.Throttle("m0", 0.5)
		testutil.Must(t, err)
		testutil.Eventually(t, "the throttle stops it", func() bool { times, _ := throttle.Held(); return times > 0 })
		throttle.Lift()
		_, err = c.Pause(limited(t), "m0")
		testutil.Must(t, err)

		// The released threads must stop too.
		testutil.Must(t, stall.Lift())
		testutil.Eventually(t, "every thread has stopped", func() bool { _, err := stopped(pidOf(c.members[0])); return err == nil })
		stall = applyDiskRule(t, c, control.DiskRule{WAL: true, Stall: true})
		testutil.Must(t, c.Resume(limited(t), "m0"))
		testutil.Eventually(t, "another sync is held", func() bool { return stall.Tally().Hit > 0 })
		_, err = c.Kill(limited(t), "m0")
		testutil.Must(t, err)
		stop()
		testutil.Must(t, stall.Lift())
		if life, _ := rec.life("m0"); life != "started stopped" {
			t.Errorf("its life was %q", life)
		}
	})
}

func TestADeathOfAFailedCallIsPlannedAndUndone(t *testing.T) {
	onVolumes(t, "disk-full", nil, func(t *testing.T, c *Cluster, rec *memoryRecorder) {
		want := "started"
		then := func(changes string) {
			t.Helper()
			want += changes
			testutil.Eventually(t, "its life is "+want, func() bool { life, _ := rec.life("m0"); return len(life) >= len(want) })
			if life, detail := rec.life("m0"); life != want {
				t.Fatalf("its life was %q (%s), want %q", life, detail, want)
			}
		}
		keepWriting(t, connect(t, c, 0), 1)
		broken := applyDiskRule(t, c, control.DiskRule{WAL: true, Errno: syscall.EIO})
		then(" crashed")
		_, err := c.Kill(limited(t), "m0")
		testutil.Must(t, err)
		testutil.Must(t, c.Restart(limited(t), "m0"))
		then(" started crashed")

		full := applyDiskRule(t, c, control.DiskRule{DB: true, Errno: syscall.ENOSPC})
		testutil.Must(t, broken.Lift())
		then("")
		_, err = c.Pause(limited(t), "m0")
		testutil.Must(t, err)
		testutil.Must(t, full.Lift())
		then("")
		testutil.Must(t, c.Resume(limited(t), "m0"))
		then(" started")
		testutil.Must(t, c.AwaitHealthy(limited(t)))

		full = applyDiskRule(t, c, control.DiskRule{DB: true, Errno: syscall.ENOSPC})
		testutil.Eventually(t, "a call fails", func() bool { return full.Tally().Hit > 0 })
		testutil.Must(t, full.Lift())
		then(" crashed started")
		testutil.Must(t, c.AwaitHealthy(limited(t)))

		// No failed call explains this one.
		testutil.Must(t, syscall.Kill(pidOf(c.members[0]), syscall.SIGQUIT))
		then(" died")
	})
}

// cutPower cuts it on all members once a sync of m0's files is under way, brings
// them back, and returns what was dropped.
func cutPower(t *testing.T, c *Cluster, during control.ActiveDiskRule) (dropped int64) {
	t.Helper()
	if during != nil {
		testutil.Eventually(t, "a sync is held", func() bool { return during.Tally().Hit > 0 })
	}
	for _, m := range c.members {
		_, err := c.DropUnsynced(m.Name)
		testutil.WantError(t, err, "still running")
		_, err = c.Kill(limited(t), m.Name)
		testutil.Must(t, err)
		n, err := c.DropUnsynced(m.Name)
		testutil.Must(t, err)
		dropped += n
	}
	if during != nil {
		testutil.Must(t, during.Lift())
	}
	for _, m := range c.members {
		testutil.Must(t, c.Restart(limited(t), m.Name))
	}
	testutil.Must(t, c.AwaitHealthy(limited(t)))
	return dropped
}

// lostKeys counts the keys that any member lacks.
func lostKeys(t *testing.T, c *Cluster, keys []string) (lost int) {
	t.Helper()
	for i := range c.members {
		client, has := connect(t, c, i), map[string]bool{}
		testutil.Eventually(t, "it lists its keys", func() bool {
			list, err := client.Get(limited(t), "", clientv3.WithPrefix(), clientv3.WithKeysOnly())
			for i := 0; err == nil && i < len(list.Kvs); i++ {
				has[string(list.Kvs[i].Key)] = true
			}
			return err == nil
		})
		for _, key := range keys {
			if !has[key] {
				lost++
			}
		}
	}
	return lost
}

// survivesPowerLoss cuts the power in a sync of the WAL, and then of the database.
func survivesPowerLoss(t *testing.T, c *Cluster, keys []string) {
	t.Helper()
	for _, rule := range []control.DiskRule{{WAL: true, Stall: true}, {DB: true, Stall: true}} {
		stop := keepWriting(t, connect(t, c, 0), 100)
		if dropped := cutPower(t, c, applyDiskRule(t, c, rule)); dropped == 0 && rule.WAL {
			t.Error("a held sync had nothing to lose")
		}
		keys = append(keys, stop()...)
	}
	if lost := lostKeys(t, c, keys); lost > 0 {
		t.Errorf("%d of %d acknowledged keys are lost", lost, len(keys))
	}
}

func filesOf(m *member, pattern string) int {
	paths, _ := filepath.Glob(filepath.Join(m.Dir, "member", pattern))
	return len(paths)
}

func logged(m *member, words string) bool {
	log, _ := os.ReadFile(m.Log)
	return strings.Contains(string(log), words)
}

func rollOver(t *testing.T, c *Cluster) []string {
	stop := keepWriting(t, connect(t, c, 0), 1<<20)
	testutil.Eventually(t, "the WAL rolls over", func() bool { return filesOf(c.members[0], "wal/*.wal") > 1 })
	return stop()
}

func defragment(t *testing.T, c *Cluster) {
	_, err := connect(t, c, 0).Defragment(limited(t), c.Members()[0].Endpoint)
	testutil.Must(t, err)
}

func TestPowerLossAfterAWALRollover(t *testing.T) {
	onVolumes(t, "power-loss", nil, func(t *testing.T, c *Cluster, _ *memoryRecorder) {
		survivesPowerLoss(t, c, rollOver(t, c))
	})
}

func TestPowerLossInAndAfterADefragmentation(t *testing.T) {
	onVolumes(t, "power-loss", nil, func(t *testing.T, c *Cluster, _ *memoryRecorder) {
		client := connect(t, c, 0)
		put(t, client, "before", "v")
		// This one commits the put, so that the next sync is the next defragmentation's.
		defragment(t, c)
		stall := applyDiskRule(t, c, control.DiskRule{DB: true, Stall: true})
		var cutShort sync.WaitGroup
		cutShort.Go(func() { _, _ = client.Defragment(limited(t), c.Members()[0].Endpoint) })
		cutPower(t, c, stall)
		cutShort.Wait()
		defragment(t, c)
		put(t, client, "after", "v")
		survivesPowerLoss(t, c, []string{"before", "after"})
	})
}

func TestPowerLossInAndAfterASnapshot(t *testing.T) {
	flags := parseFlags("snapshot-count=10 snapshot-catchup-entries=5")
	cfg, _ := configure(t, 3, flags...)
	cfg.Faults = []faults.Spec{{Type: "power-loss"}}
	if err := CheckDisks(cfg); err != nil {
		t.Skip(err)
	}
	c := start(t, cfg)
	var keys []string
	// fallBehind leaves m0 in need of a snapshot.
	fallBehind := func() {
		_, err := c.Kill(limited(t), "m0")
		testutil.Must(t, err)
		client := connect(t, c, 1)
		for range 120 {
			keys = append(keys, fmt.Sprint("k", len(keys)))
			put(t, client, keys[len(keys)-1], "v")
		}
		testutil.Must(t, c.Restart(limited(t), "m0"))
	}
	fallBehind()
	receiver := c.members[0]
	slow := applyDiskRule(t, c, control.DiskRule{DB: true, Latency: 200 * time.Millisecond})
	testutil.Eventually(t, "a snapshot is arriving", func() bool {
		return filesOf(receiver, "snap/tmp*") > 0 || logged(receiver, "applied snapshot")
	})
	cutPower(t, c, slow)

	fallBehind()
	testutil.Must(t, c.AwaitHealthy(limited(t)))
	if !logged(receiver, "applied snapshot") || filesOf(c.members[1], "snap/*.snap") == 0 {
		t.Fatal("no snapshot was sent")
	}
	survivesPowerLoss(t, c, keys)
}

func TestPowerLossWithoutSyncsLosesWritesAndStillStarts(t *testing.T) {
	onVolumes(t, "power-loss", parseFlags("unsafe-no-fsync=true snapshot-count=20"), func(t *testing.T, c *Cluster, _ *memoryRecorder) {
		keys := rollOver(t, c)
		cutPower(t, c, nil)
		if lost := lostKeys(t, c, keys); lost != len(keys) {
			t.Errorf("%d of %d unsynced keys are lost, want all", lost, len(keys))
		}
	})
}
