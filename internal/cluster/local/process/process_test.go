package process

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestRunningProcessIsNoEvidenceOfAPause(t *testing.T) {
	if evidence, err := (&Process{PID: os.Getpid()}).Frozen(); err == nil {
		t.Errorf("this very process is said to be stopped: %s", evidence)
	}
}

func TestWatchdogKillsAPausedGroup(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "1000")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testutil.Must(t, cmd.Start())
	cut, err := startWatchdog(cmd.Process.Pid)
	testutil.Must(t, err)
	testutil.Must(t, cmd.Process.Signal(syscall.SIGSTOP))
	testutil.Eventually(t, "it is stopped", func() bool {
		_, err := (&Process{PID: cmd.Process.Pid}).Frozen()
		return err == nil
	})
	cut()
	testutil.Eventually(t, "it is gone", func() bool {
		_, err := (&Process{PID: cmd.Process.Pid}).Frozen()
		return err != nil
	})
	testutil.WantError(t, cmd.Wait(), "killed")
}
