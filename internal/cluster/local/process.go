package local

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
)

// process is one life of a member or an API server. It leads a process group of its own,
// which keeps the terminal's Ctrl-C from it, and it does not outlive this process.
type process struct {
	pid   int
	exits chan exit
	// disk is nil unless a disk fault is planned.
	disk *volume.Attachment
}

// exit is how a process ended.
type exit struct {
	// status is such as "exit status 1" or "signal: killed".
	status string
	// killed is set if SIGKILL ended it, whoever sent that.
	killed bool
	// terminated is set if it ended as etcd does on SIGTERM.
	terminated bool
	// reason is the line of its log that says why, if there is one.
	reason string
}

// ownDoing is false if a signal from outside ended the process.
func (e exit) ownDoing() bool {
	return !e.killed && !strings.Contains(e.reason, "received signal")
}

func (e exit) explain() string {
	switch {
	case e.reason != "":
		return e.status + ": " + e.reason
	case e.killed:
		return e.status + ", not by this run; the machine may be out of memory"
	}
	return e.status
}

// startProcess starts the program, which appends its output to the log. The
// volume may be nil.
func startProcess(prog program, args, env []string, logPath string, vol *volume.Volume) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(prog.path, slices.Concat(prog.args, args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(environment(), env...), log, log, memberAttributes()

	p := &process{exits: make(chan exit, 1)}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, and Go
		// may end any thread that is not held. This one is, until the child ends.
		// It is never unlocked, since it may carry the volume's filter.
		runtime.LockOSThread()
		defer func() { _ = log.Close() }()
		if vol != nil {
			var err error
			if p.disk, err = vol.Attach(); err != nil {
				started <- fmt.Errorf("installing the disk filter: %w", err)
				return
			}
		}
		e := p.live(cmd, log, prog.needsTether, started)
		if p.disk != nil {
			p.disk.Detach()
		}
		p.exits <- e
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// live starts the command, says how that went, and waits for its end.
func (p *process) live(cmd *exec.Cmd, log *os.File, needsTether bool, started chan<- error) exit {
	offset, err := log.Seek(0, io.SeekEnd)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		started <- err
		return exit{}
	}
	p.pid = cmd.Process.Pid
	cut := func() {}
	if needsTether {
		if cut, err = tether(p.pid); err != nil {
			_ = p.signal(syscall.SIGKILL)
			_ = cmd.Wait()
			started <- fmt.Errorf("starting its watchdog: %w", err)
			return exit{}
		}
	}
	started <- nil

	_ = cmd.Wait() // The state says all that the error does.
	cut()
	e := exit{status: cmd.ProcessState.String()}
	if cmd.ProcessState != nil {
		status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
		e.killed = status.Signaled() && status.Signal() == syscall.SIGKILL
		e.terminated = status.Signaled() && status.Signal() == syscall.SIGTERM || cmd.ProcessState.Success()
	}
	// SIGKILL leaves no last words, and an earlier line would mislead.
	if !e.killed {
		const all = 1 << 62
		e.reason = cluster.LastWords(io.NewSectionReader(log, offset, all))
	}
	return e
}

// wait may be called once.
func (p *process) wait() exit {
	return <-p.exits
}

// signal goes to the whole group, in case the program is a wrapper around etcd.
func (p *process) signal(sig syscall.Signal) error {
	err := syscall.Kill(-p.pid, sig)
	if err == nil && sig == syscall.SIGSTOP && p.disk != nil {
		// The kernel gives the signal to one thread. If the volume holds that one,
		// the others would run on.
		stopThreads(p.pid)
	}
	return err
}

// frozen gives the evidence that no thread of the process runs, or says why not.
func (p *process) frozen() (string, error) {
	if p.disk == nil {
		return stopped(p.pid)
	}
	return stoppedOrHeld(p.pid, p.disk.Holds)
}

// environment is this process's own, less what would configure etcd unseen, send
// its peer traffic elsewhere, or have it report to the harness's systemd.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "ETCD_") || strings.HasPrefix(name, "ETCDCTL_") ||
			slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NOTIFY_SOCKET"}, name)
	})
	if runtime.GOARCH != "amd64" {
		// Without this, etcd 3.4 refuses to run on arm64.
		env = append(env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	}
	return env
}
