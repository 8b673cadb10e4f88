// Package process starts the children of a local cluster, and signals them.
//
// Each child leads a process group of its own. That keeps the terminal's Ctrl-C from it,
// and lets a signal reach the etcd behind a wrapper script. No child outlives this process,
// however that ends: Linux kills it, and where the kernel will not, a watchdog does.
//
// A Process is one life, and knows nothing of restarts or of why it was signalled.
package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster/crashlog"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
)

// KillLimit bounds the wait for a killed process, which a hung disk can hold.
const KillLimit = 30 * time.Second

// Command is what a process is started with.
type Command struct {
	Path string
	Args []string
	// Env is added to the environment, as NAME=VALUE.
	Env []string
	// Log is the file to which its output is appended.
	Log string
	// Volume, if set, gets its calls on the disk.
	Volume *volume.Volume
}

// Process is one life of a member or an API server.
type Process struct {
	PID int
	// Disk is nil unless the command had a volume.
	Disk *volume.Attachment
	// ended is closed once exit is set.
	ended chan struct{}
	exit  Exit
}

// Exit is how a process ended.
type Exit struct {
	// Status is such as "exit status 1" or "signal: killed".
	Status string
	// Killed is set if SIGKILL ended it, whoever sent that.
	Killed bool
	// Terminated is set if it ended as etcd does on SIGTERM.
	Terminated bool
	// Reason is the line of its log that says why, if there is one.
	Reason string
}

// ByItself is false if a signal from outside ended the process.
func (e Exit) ByItself() bool {
	return !e.Killed && !strings.Contains(e.Reason, "received signal")
}

// Explain gives the status with the reason.
func (e Exit) Explain() string {
	switch {
	case e.Reason != "":
		return e.Status + ": " + e.Reason
	case e.Killed:
		return e.Status + ", not by this run; the machine may be out of memory"
	}
	return e.Status
}

// Start returns once the process exists.
func Start(c Command) (*Process, error) {
	log, err := os.OpenFile(c.Log, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Env = append(environment(), c.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = attributes()
	needsWatchdog := runtime.GOOS != "linux" || isScript(c.Path)

	p := &Process{ended: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, and Go
		// may end any thread that is not held. This one is, until the child ends.
		// It is never unlocked, since it may carry the volume's filter.
		runtime.LockOSThread()
		defer func() { _ = log.Close() }()
		defer close(p.ended)
		if c.Volume != nil {
			var err error
			if p.Disk, err = c.Volume.Attach(); err != nil {
				started <- fmt.Errorf("installing the disk filter: %w", err)
				return
			}
			defer p.Disk.Detach()
		}
		p.exit = p.run(cmd, log, needsWatchdog, started)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// run starts the command, says how that went, and waits for its end.
func (p *Process) run(cmd *exec.Cmd, log *os.File, needsWatchdog bool, started chan<- error) Exit {
	offset, err := log.Seek(0, io.SeekEnd)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		started <- err
		return Exit{}
	}
	p.PID = cmd.Process.Pid
	cut := func() {}
	if needsWatchdog {
		if cut, err = startWatchdog(p.PID); err != nil {
			_ = p.Signal(syscall.SIGKILL)
			_ = cmd.Wait()
			started <- fmt.Errorf("starting its watchdog: %w", err)
			return Exit{}
		}
	}
	started <- nil

	_ = cmd.Wait() // The state says all that the error does.
	cut()
	e := Exit{Status: cmd.ProcessState.String()}
	if cmd.ProcessState != nil {
		status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
		e.Killed = status.Signaled() && status.Signal() == syscall.SIGKILL
		e.Terminated = status.Signaled() && status.Signal() == syscall.SIGTERM || cmd.ProcessState.Success()
	}
	// SIGKILL leaves no reason in the log, and an earlier line would mislead.
	if !e.Killed {
		const all = 1 << 62
		e.Reason = crashlog.Reason(io.NewSectionReader(log, offset, all))
	}
	return e
}

// Wait waits for the end.
func (p *Process) Wait() Exit {
	<-p.ended
	return p.exit
}

// Kill ends the process unless it has ended, and reports whether it has before ctx does.
func (p *Process) Kill(ctx context.Context) bool {
	select {
	case <-p.ended:
		// Its number may be another process's by now.
		return true
	default:
	}
	_ = p.Signal(syscall.SIGKILL) // Whether it ends decides.
	select {
	case <-p.ended:
		return true
	case <-ctx.Done():
		return false
	}
}

// Signal goes to the whole group, in case the program is a wrapper around etcd.
func (p *Process) Signal(sig syscall.Signal) error {
	err := syscall.Kill(-p.PID, sig)
	if err == nil && sig == syscall.SIGSTOP && p.Disk != nil {
		// The kernel gives the signal to one thread. If the volume holds that one,
		// the others would run on.
		stopThreads(p.PID)
	}
	return err
}

// startWatchdog kills a process group, even a paused one, when cut is called or when
// this process ends. It stands in where the kernel will not do that: on macOS,
// and for the children of a wrapper script.
//
// A shell waits for the end of a pipe whose other side only this process holds.
func startWatchdog(group int) (cut func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r line; kill -s KILL -- "-$1"`, "etcdbench-watchdog", strconv.Itoa(group))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = pipe.Close()
		_ = cmd.Wait() // The shell fails if the group was empty already.
	}, nil
}

// DiskWritten gives the bytes that the process has sent to the block layer, or nil if
// the kernel does not say, as on macOS.
func (p *Process) DiskWritten() *float64 {
	counters, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.PID))
	_, rest, _ := strings.Cut(string(counters), "\nwrite_bytes:")
	var bytes uint64
	if _, err := fmt.Sscan(rest, &bytes); err != nil {
		return nil
	}
	return new(float64(bytes))
}
