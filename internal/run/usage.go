package run

import (
	"os"
	"syscall"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
)

// cpuTime is what this process has used, without its children.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// residentBytes is zero on a system without /proc.
func residentBytes() int64 {
	resident, _ := cluster.ResidentBytes(os.Getpid())
	return resident
}
