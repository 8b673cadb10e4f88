package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// loadFaults loads faults as a scenario file would have them.
func loadFaults(t *testing.T, list string) []faults.Spec {
	t.Helper()
	path := filepath.Join(t.TempDir(), "runbook.yaml")
	testutil.Must(t, os.WriteFile(path, []byte("{duration: 1h, cluster: {tls: true}, workloads: [{type: pod-churn}], faults: ["+list+"]}"), 0o600))
	scenario, err := scenarios.Load(path)
	testutil.Must(t, err)
	return scenario.Faults
}

// runFaults plays the faults until the last has ended, and gives its evidence or its failure.
func runFaults(t *testing.T, c *Cluster, rec *memoryRecorder, specs []faults.Spec) (detail string, failed bool) {
	t.Helper()
	plan := faults.Plan{Start: rec.Now(), Env: faults.Env{Duration: time.Hour, TLS: true, Faults: specs}}
	for _, m := range c.Members() {
		plan.Members = append(plan.Members, m.Name)
	}
	ctx, cancel := context.WithCancel(t.Context())
	played := make(chan error, 1)
	go func() { played <- faults.Run(ctx, c, specs, plan, rec) }()
	defer func() {
		cancel()
		testutil.Must(t, <-played)
	}()
	var end history.Fault
	name := specs[len(specs)-1].Name
	testutil.Eventually(t, name+" is over", func() (over bool) {
		if end, failed = rec.reached(name, history.FaultFailed); !failed {
			_, over = rec.reached(name, history.FaultEnded)
			end, _ = rec.reached(name, history.FaultConfirmed)
		}
		return failed || over
	})
	return end.Detail, failed
}

func TestImpossibleUpgradesAreRefused(t *testing.T) {
	release := func(version string) string {
		path := filepath.Join(t.TempDir(), "etcd")
		testutil.Must(t, os.WriteFile(path, []byte("#!/bin/sh\necho etcd Version: "+version+"\n"), 0o700))
		return path
	}
	const upgrade = "{type: rolling-restart, etcd: next}"
	for _, test := range []struct{ first, next, faults, want string }{
		{release("3.4.1"), release("3.6.2"), upgrade, "from etcd 3.4.1 to 3.6.2, and etcd moves only one minor version at a time; give --next-etcd a release of 3.5"},
		{"", release("3.5.2"), upgrade, "a release of 3.6"},
		{"", "/no/such/etcd", upgrade, "give --next-etcd the server binary"},
		{release("3.5.1"), "", "{type: rolling-restart, name: roll, flags: {feature-gates: New=true}}", "remove it from faults.roll.flags"},
	} {
		testutil.WantError(t, CheckOperations(Config{Binary: test.first, NextBinary: test.next, Faults: loadFaults(t, test.faults)}), test.want)
	}
	testutil.Must(t, CheckOperations(Config{Binary: release("3.5.1"), NextBinary: release("3.6.0"), Faults: loadFaults(t, upgrade)}))
}

func TestRollChangesFlagsAndTakesBadOnesBack(t *testing.T) {
	t.Parallel()
	cfg, rec := configure(t, 1)
	c := start(t, cfg)
	if detail, failed := runFaults(t, c, rec, loadFaults(t, "{type: rolling-restart, name: good, flags: {max-request-bytes: 1000}}")); failed {
		t.Fatal(detail)
	}
	detail, failed := runFaults(t, c, rec, loadFaults(t, "{type: rolling-restart, name: bad, flags: {no-such-flag: 1}}"))
	if !failed || !strings.Contains(detail, "flag provided but not defined: -no-such-flag") || !strings.Contains(detail, "serves again") {
		t.Errorf("got %q", detail)
	}
	_, err := connect(t, c, 0).Put(limited(t), "key", strings.Repeat("x", 2000))
	testutil.WantError(t, err, "request is too large")

	// Once it has served, its end is no longer the change's doing.
	testutil.Must(t, syscall.Kill(pidOf(c.members[0]), syscall.SIGQUIT))
	testutil.Eventually(t, "it has died", func() bool {
		life, _ := rec.life("m0")
		return life == "started stopped started stopped started crashed started died"
	})
}

func TestCertificatesChangeForNewConnectionsOnly(t *testing.T) {
	t.Parallel()
	cfg, _ := configure(t, 1)
	cfg.Settings.TLS = true
	c := start(t, cfg)
	for _, expire := range []bool{false, true, false} {
		before, _, err := c.Handshake(limited(t), "m0")
		testutil.Must(t, err)
		issued, err := c.Issue("m0", expire)
		testutil.Must(t, err)
		if shown, expired, err := c.Handshake(limited(t), "m0"); err != nil || shown != issued || shown == before || expired != expire {
			t.Errorf("after %s, issued %s, and was shown %s (expired: %v): %v", before, issued, shown, expired, err)
		}
		_, err = c.Status(limited(t), "m0")
		testutil.Must(t, err)
	}
}

func TestDamageTakesEffect(t *testing.T) {
	const keys = 40
	for fault, test := range map[string]struct {
		reaction string
		// intact counts the values that a member that serves still has.
		intact int
	}{
		"corrupt, file: wal":            {reaction: "crc mismatch"},
		"corrupt, file: db":             {reaction: "panic"},
		"corrupt, file: db, how: alter": {"serves", keys - 1},
		"corrupt, file: db, how: drop":  {"serves", keys - 1},
		"wipe":                          {"serves", 0},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			// Each write reaches the database at once, so that the WAL cannot bring it back.
			cfg, rec := configure(t, 1, scenarios.Flag{Name: "backend-batch-limit", Value: "1"})
			c := start(t, cfg)
			client, value := connect(t, c, 0), strings.Repeat("v", 200)
			for i := range keys {
				put(t, client, fmt.Sprint("key", i), value)
			}
			detail, failed := runFaults(t, c, rec, loadFaults(t, "{member: m0, type: "+fault+"}"))
			if failed {
				t.Fatal(detail)
			}
			testutil.Eventually(t, "it shows "+test.reaction, func() bool {
				reaction, settled := c.Reaction(limited(t), "m0")
				return settled && strings.Contains(reaction, test.reaction)
			})
			if test.reaction != "serves" {
				if life, _ := rec.life("m0"); !strings.HasPrefix(life, "started stopped started crashed started crashed") || strings.Contains(life, "died") {
					t.Errorf("its life was %q", life)
				}
				if err := c.AwaitHealthy(limited(t)); !errors.Is(err, cluster.ErrDamaged) || c.IsUp(limited(t), "m0") {
					t.Errorf("it is not excused: %v", err)
				}
				return
			}
			testutil.Must(t, c.AwaitHealthy(limited(t)))
			all, err := connect(t, c, 0).Get(limited(t), "key", clientv3.WithPrefix())
			testutil.Must(t, err)
			if intact := strings.Count(fmt.Sprint(all.Kvs), value); intact != test.intact {
				t.Errorf("%d values are intact, want %d", intact, test.intact)
			}
			// Damage does not explain a signal from outside.
			testutil.Must(t, syscall.Kill(pidOf(c.members[0]), syscall.SIGKILL))
			testutil.Eventually(t, "it has died", func() bool { life, _ := rec.life("m0"); return strings.HasSuffix(life, "died") })
			if err := c.AwaitHealthy(limited(t)); err == nil {
				t.Error("a dead member is healthy")
			}
		})
	}
}

func TestWipedMemberIsReplacedAndClusterGrows(t *testing.T) {
	t.Parallel()
	cfg, rec := configure(t, 3)
	specs := loadFaults(t, "{type: wipe, member: m1}, {type: replace-member, member: m1, at: 1ms}, {type: add-member, at: 2ms}, "+
		"{type: partition, member: m3, at: 3ms, for: 2s}")
	cfg.Faults, cfg.Settings.TLS = specs, true
	c := start(t, cfg)
	if detail, failed := runFaults(t, c, rec, specs); failed {
		t.Fatalf("%s; the faults were %+v", detail, rec.faults)
	}
	testutil.Must(t, c.AwaitHealthy(limited(t)))
	if len(c.Members()) != 4 || c.members[1].State().Damaged {
		t.Errorf("the members are %v", c.Members())
	}
	if identity, err := c.probe.Identify(limited(t), "m1"); err != nil || identity.Learner || identity.ID == c.described.Members[1].ID {
		t.Errorf("m1 is %+v: %v", identity, err)
	}
	if leader := awaitLeader(t, c); leader != "m3" {
		_, err := c.MoveLeader(limited(t), leader, "m3")
		testutil.Must(t, err)
	}
	testutil.Must(t, c.Stop())
	wantEmpty(t, cfg.DataDirs[0])
}
