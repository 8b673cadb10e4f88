package process

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// Frozen gives the evidence that no thread of the process runs, or says why not.
func (p *Process) Frozen() (string, error) {
	const sstop = 4 // From sys/proc.h.
	info, err := unix.SysctlKinfoProc("kern.proc.pid", p.PID)
	if err != nil {
		return "", err
	}
	if info.Proc.P_stat != sstop {
		return "", fmt.Errorf("it is in state %d", info.Proc.P_stat)
	}
	return fmt.Sprintf("process %d stopped", p.PID), nil
}

// stopThreads has nothing to add, since no call is ever held.
func stopThreads(int) {}
