package cluster

import (
	"os"
	"syscall"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// OwnUsage reads what this process has cost so far, and how its machine has fared. It
// leaves Time and Stalled to the caller.
func OwnUsage() history.Usage {
	pid, machine := os.Getpid(), ThisMachine()
	resident, _ := ResidentBytes(pid) // Zero stands for unknown.
	return history.Usage{CPU: cpuTime(), Resident: resident, Scheduling: machine.Scheduling(pid), Host: machine.host(pid)}
}

// cpuTime is what this process has used, without its children.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
