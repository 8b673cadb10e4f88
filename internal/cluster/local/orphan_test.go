package local

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// With harnessDir set, the test binary is a harness that waits to be killed.
const (
	harnessDir    = "ETCDBENCH_TEST_HARNESS_DIR"
	harnessBinary = "ETCDBENCH_TEST_HARNESS_BINARY"
)

// playHarness prints the IDs of a paused member and of a running one.
func playHarness(dir string) {
	ctx := context.Background()
	c, err := Start(ctx, Config{
		Settings: scenarios.Cluster{Members: 2}, DataDirs: []string{dir}, LogDir: dir,
		Recorder: &memoryRecorder{}, Binary: os.Getenv(harnessBinary),
	})
	if err == nil {
		_, err = c.Pause(ctx, "m0")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(pidOf(c.members[0]), pidOf(c.members[1]))
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// killHarness starts a harness, kills it, and returns the IDs of its members.
func killHarness(t *testing.T, binary string) (paused, running int) {
	if testing.Short() {
		t.Skip("starts real members")
	}
	self, err := os.Executable()
	testutil.Must(t, err)
	harness := exec.CommandContext(limited(t), self)
	harness.Env = append(os.Environ(), harnessDir+"="+t.TempDir(), harnessBinary+"="+binary)
	harness.Stderr = os.Stderr
	_, err = harness.StdinPipe()
	testutil.Must(t, err)
	out, err := harness.StdoutPipe()
	testutil.Must(t, err)
	testutil.Must(t, harness.Start())
	defer func() { _ = harness.Wait() }()
	defer func() { _ = harness.Process.Kill() }()
	_, err = fmt.Fscan(bufio.NewReader(out), &paused, &running)
	testutil.Must(t, err)
	if gone(paused) || gone(running) {
		t.Fatal("a member is gone while its harness lives")
	}
	return paused, running
}

func TestNoMemberOutlivesTheHarness(t *testing.T) {
	paused, running := killHarness(t, "")
	testutil.Eventually(t, "the members are gone", func() bool { return gone(paused) && gone(running) })
}
