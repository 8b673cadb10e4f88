package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

const pausedForLong = `
duration: 1h
workloads: [{type: pod-churn, pods: 20}]
faults: [{type: pause, member: follower, at: 2s}]
`

// A background is a run that has reached its fault.
type background struct {
	*exec.Cmd
	result, data string
	members      []int
}

func startUntilPaused(t *testing.T) background {
	t.Helper()
	dir := t.TempDir()
	b := background{result: filepath.Join(dir, "result"), data: t.TempDir()}
	b.Cmd = command(t, "run", scenarioFile(t, pausedForLong), "--out", b.result, "--data-dir", b.data)
	b.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	progress, err := b.StderrPipe()
	testutil.Must(t, err)
	testutil.Must(t, b.Start())
	for lines := bufio.NewScanner(progress); !strings.Contains(lines.Text(), "pause: hit"); {
		if !lines.Scan() {
			t.Fatalf("the run ended before its fault: %v", b.Wait())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, progress) }()

	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	testutil.Must(t, err)
	for _, path := range stats {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if _, parent := process(pid); parent == b.Process.Pid {
			b.members = append(b.members, pid)
		}
	}
	if len(b.members) != 3 {
		t.Fatalf("the run has the children %v, want three members", b.members)
	}
	return b
}

// process says whether a process exists and is no zombie, and who its parent is.
func process(pid int) (alive bool, parent int) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return false, 0
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	parent, _ = strconv.Atoi(fields[1])
	return fields[0] != "Z", parent
}

func (b background) awaitNoMembers(t *testing.T) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, pid := range b.members {
		for alive, _ := process(pid); alive; alive, _ = process(pid) {
			if time.Now().After(deadline) {
				t.Fatalf("member %d outlived the run", pid)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func TestInterruptChecksAndSaves(t *testing.T) {
	b := startUntilPaused(t)
	// A terminal sends Ctrl-C to the whole process group.
	testutil.Must(t, syscall.Kill(-b.Process.Pid, syscall.SIGINT))
	if code := exitCode(b.Wait()); code != exitInconclusive {
		t.Errorf("the exit code is %d", code)
	}
	result, err := results.Load(b.result)
	testutil.Must(t, err)
	if len(result.Reasons) != 1 || !strings.Contains(result.Reasons[0], "interrupted") || result.Metrics["writes"] == 0 {
		t.Errorf("the reasons are %q, after %v writes", result.Reasons, result.Metrics["writes"])
	}
	if got := verdictOn(result.Consistency, checker.Durability); got != checker.OK {
		t.Errorf("durability is %s", got)
	}
	if left, _ := os.ReadDir(b.data); len(left) > 0 {
		t.Errorf("the run left %v", left)
	}
	b.awaitNoMembers(t)
}

func TestKilledHarnessLeavesNoMember(t *testing.T) {
	b := startUntilPaused(t)
	testutil.Must(t, b.Process.Kill())
	_ = b.Wait()
	b.awaitNoMembers(t)
}
