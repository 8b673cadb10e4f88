package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "etcd")
	testutil.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

// The script stays the member's process, so the kernel does not end its etcd.
func TestNoChildOfAWrapperOutlivesTheHarness(t *testing.T) {
	self, err := etcdbin.Find("", "")
	testutil.Must(t, err)
	children := filepath.Join(t.TempDir(), "children")
	killHarness(t, script(t, fmt.Sprintf(`%q %s "$@" & [ "$1" = --version ] || echo $! >>%q; wait`, self.Path, self.Args[0], children)))
	text, err := os.ReadFile(children)
	testutil.Must(t, err)
	pids := strings.Fields(string(text))
	if len(pids) != 2 {
		t.Fatalf("the wrappers started %v", pids)
	}
	for _, word := range pids {
		pid, err := strconv.Atoi(word)
		testutil.Must(t, err)
		testutil.Eventually(t, "etcd is gone", func() bool { return gone(pid) })
	}
}

// stockBinaries holds paths, separated as in PATH.
const stockBinaries = "ETCDBENCH_TEST_ETCD"

func TestStockBinaries(t *testing.T) {
	binaries := testutil.StockEtcds(t)
	// Every version has these under some name, and none has all of these names.
	mixed := parseFlags("snapshot-count=5 compaction-batch-limit=100 experimental-watch-progress-notify-interval=5s " +
		"experimental-backend-bbolt-freelist-type=map feature-gates=InitialCorruptCheck=true experimental-enable-lease-checkpoint=true")
	for _, binary := range binaries {
		t.Run(filepath.Base(binary), func(t *testing.T) {
			cfg, rec := configure(t, 3, mixed...)
			cfg.Binary = binary
			c := start(t, cfg)
			program, err := etcdbin.Find(binary, "--etcd")
			testutil.Must(t, err)
			if got, err := c.Describe(t.Context()); err != nil || got.Version != program.Release || got.Target != "binary" {
				t.Errorf("etcd %s is described as %+v (%v)", program.Release, got, err)
			}
			testMetrics(t, c)
			testFaults(t, c, rec)
			testutil.Must(t, c.Stop())

			for flag, want := range map[scenarios.Flag]string{
				{Name: "no-such-flag", Value: "1"}:      "not defined: -no-such-flag",
				{Name: "election-timeout", Value: "10"}: "--election-timeout[10ms]",
			} {
				cfg.Settings.Flags = []scenarios.Flag{flag}
				_, err = Start(limited(t), cfg)
				testutil.WantError(t, err, want)
			}
			paused, running := killHarness(t, binary)
			testutil.Eventually(t, "the members are gone", func() bool { return gone(paused) && gone(running) })
		})
	}
}
