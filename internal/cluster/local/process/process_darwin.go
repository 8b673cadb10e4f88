package process

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// kernelKillsOrphans says that attributes ties a child's life to ours.
const kernelKillsOrphans = false

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// Stopped gives the evidence that no thread of a process runs, or says why not.
func Stopped(pid int) (string, error) {
	const sstop = 4 // From sys/proc.h.
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", err
	}
	if info.Proc.P_stat != sstop {
		return "", fmt.Errorf("it is in state %d", info.Proc.P_stat)
	}
	return fmt.Sprintf("process %d stopped", pid), nil
}

// stoppedOrHeld and stopThreads have nothing to add, since no call is ever held.
func stoppedOrHeld(pid int, _ func(int) bool) (string, error) { return Stopped(pid) }

func stopThreads(int) {}

// DiskWritten is not to be had without cgo.
func DiskWritten(int) *float64 {
	return nil
}
