package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// attributes tie the child's life to ours.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Frozen gives the evidence that no thread of the process runs, or says why not. It accepts
// threads that the volume holds in a call: they have the signal too, and stop before they run again.
func (p *Process) Frozen() (string, error) {
	tasks := fmt.Sprintf("/proc/%d/task/", p.PID)
	threads, err := os.ReadDir(tasks)
	if err != nil {
		return "", err
	}
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil && p.Disk != nil && p.Disk.Holds(id) {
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
		return "", fmt.Errorf("process %d has no threads", p.PID)
	}
	return fmt.Sprintf("all %d threads of process %d stopped", len(threads), p.PID), nil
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
