package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// kernelKillsOrphans says that attributes ties a child's life to ours.
const kernelKillsOrphans = true

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Stopped gives the evidence that no thread of a process runs, or says why not.
func Stopped(pid int) (string, error) {
	return stoppedOrHeld(pid, func(int) bool { return false })
}

// stoppedOrHeld also accepts threads that are held in a system call. They have the
// signal too, and stop before they run again.
func stoppedOrHeld(pid int, held func(thread int) bool) (string, error) {
	tasks := fmt.Sprintf("/proc/%d/task/", pid)
	threads, err := os.ReadDir(tasks)
	if err != nil {
		return "", err
	}
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil && held(id) {
			continue
		}
		stat, err := os.ReadFile(tasks + thread.Name() + "/stat")
		if err != nil {
			return "", err
		}
		// The state follows the command's name, which may hold any character.
		state := bytes.TrimSpace(stat[bytes.LastIndexByte(stat, ')')+1:])
		if !bytes.HasPrefix(state, []byte("T")) && !bytes.HasPrefix(state, []byte("t")) {
			return "", fmt.Errorf("thread %s is in state %.1s", thread.Name(), state)
		}
	}
	if len(threads) == 0 {
		return "", fmt.Errorf("process %d has no threads", pid)
	}
	return fmt.Sprintf("all %d threads of process %d stopped", len(threads), pid), nil
}

// stopThreads sends SIGSTOP to each thread. One SIGCONT takes all of them back.
func stopThreads(pid int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // The process may have ended.
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = syscall.Tgkill(pid, id, syscall.SIGSTOP)
		}
	}
}

// DiskWritten gives the bytes that a process has sent to the block layer, or nil
// if the kernel does not say.
func DiskWritten(pid int) *float64 {
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	if err != nil {
		return nil
	}
	for line := range strings.Lines(string(counters)) {
		if text, ok := strings.CutPrefix(line, "write_bytes:"); ok {
			if n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64); err == nil {
				return new(float64(n))
			}
		}
	}
	return nil
}
