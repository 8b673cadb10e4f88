package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestStartDescribeAndStop(t *testing.T) {
	// etcd refuses to start with the first, and would obey the second.
	t.Setenv("ETCD_NAME", "mine")
	t.Setenv("ETCD_MAX_REQUEST_BYTES", "1")
	cfg, rec := configure(t, 3)
	cfg.Settings.Quota = 64 << 20
	cfg.Settings.Zones = []scenarios.Zone{{Name: "a", Members: []string{"m1"}}}
	precious := filepath.Join(cfg.DataDirs[0], "m0")
	testutil.Must(t, os.Mkdir(precious, 0o700))
	c := start(t, cfg)
	put(t, connect(t, c, 0), "key", "value")

	got, err := c.Describe(t.Context())
	testutil.Must(t, err)
	if got.Target != "embedded" || !strings.HasPrefix(got.Version, "3.") || got.Quota != 64<<20 || len(got.Members) != 3 {
		t.Fatalf("described as %+v", got)
	}
	for i, m := range got.Members {
		if m.Name != fmt.Sprint("m", i) || m.ID == 0 || m.FileSystem == "" || m.Device == "" || (m.Zone == "a") != (i == 1) {
			t.Errorf("member %d described as %+v", i, m)
		}
		if group, _ := syscall.Getpgid(pidOf(c.members[i])); group == syscall.Getpgrp() {
			t.Errorf("%s is in the harness's process group, where Ctrl-C reaches it", m.Name)
		}
	}
	if len(rec.notices) != 1 {
		t.Errorf("got the notices %v, want one on a shared device or on tmpfs", rec.notices)
	}

	_, err = c.Pause(limited(t), "m2")
	testutil.Must(t, err)
	testutil.Must(t, c.Stop())
	for _, m := range c.members {
		if !gone(pidOf(m)) {
			t.Errorf("%s still runs", m.Name)
		}
		if changes, _ := rec.life(m.Name); changes != "started" {
			t.Errorf("%s has the events %q", m.Name, changes)
		}
		if log, err := os.Stat(filepath.Join(cfg.LogDir, m.Name+".log")); err != nil || log.Size() == 0 {
			t.Errorf("%s has no log: %v", m.Name, err)
		}
	}
	testutil.WantError(t, c.Restart(t.Context(), "m0"), "stopped")
	testutil.Must(t, os.Remove(precious))
	wantEmpty(t, cfg.DataDirs[0])
}

func TestFaultsOnRealMembers(t *testing.T) {
	cfg, rec := configure(t, 3)
	testFaults(t, start(t, cfg), rec)
}

// testFaults takes the leader out with each fault, and sees the others carry on.
func testFaults(t *testing.T, c *Cluster, rec *memoryRecorder) {
	names := []string{"m0", "m1", "m2"}
	for _, kind := range []string{"kill", "pause"} {
		ctx, cancel := context.WithCancel(limited(t))
		defer cancel()
		done := make(chan error, 1)
		plan := faults.Plan{Env: faults.Env{Duration: waitLimit, Members: names}, Start: rec.Now()}
		go func() { done <- faults.Run(ctx, c, []faults.Spec{{Type: kind}}, plan, rec) }()

		var confirmed history.Fault
		testutil.Eventually(t, kind+" is confirmed", func() (ok bool) {
			confirmed, ok = rec.reached(kind, history.FaultConfirmed)
			return ok
		})
		victim := slices.Index(names, confirmed.Silenced[0])
		pid := pidOf(c.members[victim])
		if _, err := stopped(pid); gone(pid) != (kind == "kill") || (err == nil) != (kind == "pause") {
			t.Fatalf("%s is confirmed with %q, but gone is %v and stopped gives %v", kind, confirmed.Detail, gone(pid), err)
		}
		if awaitLeader(t, c) == names[victim] {
			t.Fatalf("%s still leads during a %s", names[victim], kind)
		}
		revision := put(t, connect(t, c, (victim+1)%3), "during", kind)

		cancel()
		testutil.Must(t, <-done)
		testutil.Must(t, c.AwaitHealthy(limited(t)))
		status, err := c.Status(limited(t), names[victim])
		testutil.Must(t, err)
		if status.Revision < revision || status.Term == 0 || status.Applied == 0 || status.DBInUse == 0 {
			t.Errorf("after the %s, the status is %+v, want revision %d", kind, status, revision)
		}
		if changes, _ := rec.life(names[victim]); kind == "kill" && changes != "started stopped started" {
			t.Errorf("the events of a kill are %q", changes)
		}
	}
}

func TestKilledMemberKeepsItsData(t *testing.T) {
	cfg, rec := configure(t, 1)
	c := start(t, cfg)
	client := connect(t, c, 0)
	put(t, client, "key", "kept")
	testutil.WantError(t, c.Restart(t.Context(), "m0"), "running already")
	_, err := c.Pause(limited(t), "m0")
	testutil.Must(t, err)
	_, err = c.Kill(limited(t), "m0")
	testutil.Must(t, err)
	_, err = c.Kill(limited(t), "m0")
	testutil.WantError(t, err, "down already")
	testutil.WantError(t, c.AwaitHealthy(limited(t)), "member m0 does not serve")

	testutil.Must(t, c.Restart(t.Context(), "m0"))
	testutil.Must(t, c.AwaitHealthy(limited(t)))
	resp, err := client.Get(limited(t), "key")
	testutil.Must(t, err)
	if len(resp.Kvs) != 1 || string(resp.Kvs[0].Value) != "kept" {
		t.Errorf("read %v after the restart", resp.Kvs)
	}
	if len(rec.notices) > 0 && rec.notices[0].ID != "tmpfs" {
		t.Errorf("a lone member has the notices %v", rec.notices)
	}
}

func TestPausedMemberIsNotHealthy(t *testing.T) {
	cfg, _ := configure(t, 1)
	c := start(t, cfg)
	_, err := c.Pause(limited(t), "m0")
	testutil.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit/1000)
	defer cancel()
	testutil.WantError(t, c.AwaitHealthy(ctx), "member m0 does not serve")
}

func TestUnplannedDeath(t *testing.T) {
	for signal, want := range map[syscall.Signal]string{
		syscall.SIGKILL: "signal: killed, not by this run",
		syscall.SIGTERM: "received signal; shutting down: terminated",
		syscall.SIGABRT: "SIGABRT: abort",
	} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Setenv("GOTRACEBACK", "single")
			cfg, rec := configure(t, 1)
			c := start(t, cfg)
			testutil.Must(t, syscall.Kill(pidOf(c.members[0]), signal))
			testutil.Eventually(t, "the death is recorded", func() bool {
				changes, _ := rec.life("m0")
				return changes != "started"
			})
			if changes, detail := rec.life("m0"); changes != "started died" || !strings.Contains(detail, want) {
				t.Errorf("got %q with %q, want a death with %q", changes, detail, want)
			}
			testutil.WantError(t, c.AwaitHealthy(limited(t)), want)
			_, err := c.Kill(limited(t), "m0")
			testutil.WantError(t, err, "down already")
			_, err = c.Pause(limited(t), "m0")
			testutil.WantError(t, err, "down already")
		})
	}
}

func TestRestartOnDamagedDataIsADeath(t *testing.T) {
	cfg, rec := configure(t, 1)
	c := start(t, cfg)
	_, err := c.Kill(limited(t), "m0")
	testutil.Must(t, err)
	testutil.Must(t, os.WriteFile(filepath.Join(c.members[0].Dir, "member", "snap", "db"), []byte(strings.Repeat("rot", 1<<14)), 0o600))
	testutil.Must(t, c.Restart(t.Context(), "m0"))
	testutil.WantError(t, c.AwaitHealthy(limited(t)), "invalid database")
	if changes, _ := rec.life("m0"); changes != "started stopped started died" {
		t.Errorf("the events are %q", changes)
	}
}

func TestMemberThatWillNotStart(t *testing.T) {
	for flag, want := range map[scenarios.Flag]string{
		{Name: "no-such-flag", Value: "1"}:        "flag provided but not defined: -no-such-flag",
		{Name: "election-timeout", Value: "soon"}: `invalid value "soon" for flag -election-timeout`,
		{Name: "election-timeout", Value: "10"}:   "failed to verify flags: --election-timeout",
		{Name: "log-level", Value: "loud"}:        "loud",
		{Name: "data-dir", Value: "elsewhere"}:    "the run's own to set",
	} {
		t.Run(flag.Name+"="+flag.Value, func(t *testing.T) {
			cfg, _ := configure(t, 3, flag)
			_, err := Start(limited(t), cfg)
			testutil.WantError(t, err, want)
			wantEmpty(t, cfg.DataDirs[0])
		})
	}
}

func TestStartIsInterrupted(t *testing.T) {
	cfg, _ := configure(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, cfg); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
	wantEmpty(t, cfg.DataDirs[0])
}

func TestFullQuota(t *testing.T) {
	cfg, _ := configure(t, 1)
	cfg.Settings.Quota = 1 << 20
	c := start(t, cfg)
	client := connect(t, c, 0)
	testutil.Eventually(t, "the alarm shows", func() bool {
		_, _ = client.Put(limited(t), "key", strings.Repeat("x", 1<<18))
		status, err := c.Status(limited(t), "m0")
		return err == nil && slices.Equal(status.Alarms, []string{"NOSPACE"})
	})
	testutil.Must(t, c.AwaitHealthy(limited(t)))
}

func TestMetrics(t *testing.T) {
	cfg, _ := configure(t, 2, scenarios.Flag{Name: "snapshot-count", Value: "5"})
	c := start(t, cfg)
	testMetrics(t, c)
	// A misspelt tag would leave its field empty.
	for field := range reflect.TypeFor[history.Metrics]().Fields() {
		tag := field.Tag.Get("etcd")
		if tag == "-" || runtime.GOOS != "linux" && strings.HasPrefix(tag, "process_") {
			continue
		}
		testutil.Eventually(t, "etcd serves "+tag, func() bool {
			m, err := c.Metrics(limited(t), "m0")
			return err == nil && !reflect.ValueOf(*m).FieldByIndex(field.Index).IsNil()
		})
	}
}

// testMetrics makes each counted thing happen, to show that the names are right.
// The cluster must have several members, and take snapshots often.
func testMetrics(t *testing.T, c *Cluster) {
	client := connect(t, c, 0)
	_, err := client.Grant(limited(t), 1)
	testutil.Must(t, err)
	var revision int64
	for range 10 {
		revision = put(t, client, "key", "value")
	}
	_, err = client.Compact(limited(t), revision)
	testutil.Must(t, err)

	seen := map[string]bool{}
	testutil.Eventually(t, "every metric has moved", func() bool {
		positive := func(n *float64) bool { return n != nil && *n > 0 }
		filled := func(h *history.Histogram) bool { return h != nil && h.Count > 0 && h.Counts[len(h.Counts)-1] > 0 }
		for _, member := range c.Members() {
			m, err := c.Metrics(limited(t), member.Name)
			testutil.Must(t, err)
			for name, moved := range map[string]bool{
				"compactions": positive(m.Compactions), "snapshots": positive(m.Snapshots), "leases": positive(m.LeasesExpired),
				"fsync": filled(m.WALFsync), "commit": filled(m.BackendCommit), "pending": m.ProposalsPending != nil,
				"process": runtime.GOOS != "linux" || positive(m.ProcessStart) && positive(m.CPUSeconds) && positive(m.Resident),
			} {
				if moved && !seen[name] {
					seen[name] = true
					t.Log("saw", name)
				}
			}
		}
		return len(seen) == 7
	})
}
