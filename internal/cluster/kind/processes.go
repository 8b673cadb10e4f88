package kind

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file is what faults may do to the members' processes.

var (
	_ control.Processes = (*Cluster)(nil)
	_ control.Stopper   = (*Cluster)(nil)
)

// running gives a member's process, unless that has ended or is paused.
func (c *Cluster) running(member string) (*node, container, error) {
	n, err := c.node(member)
	if err != nil {
		return nil, container{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case !n.etcd.current.runs():
		err = errNotRunning
	case n.paused:
		err = errors.New("it is paused")
	}
	return n, n.etcd.current, err
}

var errNotRunning = errors.New("its process has ended, and no other has started")

// Kill implements control.Processes.
func (c *Cluster) Kill(ctx context.Context, member string) (string, error) {
	n, err := c.node(member)
	if err != nil {
		return "", err
	}
	return n.terminate(ctx, "KILL")
}

// Shutdown implements control.Stopper. A member that does not end in time is killed, so
// that it is in a known state.
func (c *Cluster) Shutdown(ctx context.Context, member string) (string, error) {
	n, err := c.node(member)
	if err != nil {
		return "", err
	}
	evidence, err := n.terminate(ctx, "TERM")
	if err == nil || ctx.Err() == nil {
		return evidence, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.Timeout)
	defer cancel()
	evidence, err = n.terminate(ctx, "KILL")
	return evidence + ", having outlasted SIGTERM", err
}

// terminate signals the member, and keeps its end from the kubelet until Restart.
func (n *node) terminate(ctx context.Context, signal string) (string, error) {
	n.mu.Lock()
	process, wasDown := n.etcd.current, n.down
	n.down = n.down || process.runs()
	n.mu.Unlock()
	if !process.runs() {
		return "", errNotRunning
	}
	if _, err := n.faultShell.RunToEnd("signal", signal, process.pid); err != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.down = wasDown
		return "", err
	}
	for {
		if ended, err := n.faultShell.Run(ctx, "ended", process.pid); err != nil {
			return "", fmt.Errorf("process %s has not ended after SIG%s: %w", process.pid, signal, err)
		} else if ended != "" {
			break
		}
		sleep.For(ctx, 5*time.Millisecond)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// A kill may have cut a shutdown short, and both get here.
	if n.etcd.current == process {
		n.etcd.current = container{}
		n.paused = false
		n.ended, n.signal = process, signal
		n.recordMember(history.MemberStopped, "SIG"+signal)
	}
	return fmt.Sprintf("process %s of %s ended by SIG%s, unseen by the kubelet", process.pid, n.name, signal), nil
}

// Restart implements control.Processes. It is the kubelet that starts the member, which
// takes a second or two.
func (c *Cluster) Restart(ctx context.Context, member string) error {
	n, err := c.node(member)
	if err != nil {
		return err
	}
	err = n.releaseContainer(ctx)
	n.mu.Lock()
	n.down = false
	n.mu.Unlock()
	if err != nil {
		return err
	}
	return n.awaitMember(ctx)
}

// releaseContainer is the first chance to learn how the member ended. One that crashed just before
// the signal, or on its way out, has still crashed.
func (n *node) releaseContainer(ctx context.Context) error {
	n.mu.Lock()
	ended, signal := n.ended, n.signal
	n.mu.Unlock()
	status, err := n.faultShell.RunToEnd("reveal", ended.id)
	if err != nil {
		return err
	}
	if log := n.saveLog(ctx, n.etcd, ended); !endedBy(signal, status, log) {
		n.recordDeath(n.rec.Now(), status, log)
	}
	_, err = n.faultShell.RunToEnd("revive")
	return err
}

// awaitMember waits until the node's watcher has seen a process of the member's.
func (n *node) awaitMember(ctx context.Context) error {
	for {
		n.mu.Lock()
		runs := n.etcd.current.runs()
		n.mu.Unlock()
		if runs {
			return nil
		}
		if !sleep.For(ctx, 10*time.Millisecond) {
			return fmt.Errorf("the kubelet has not started it: %w", context.Cause(ctx))
		}
	}
}

// Pause implements control.Processes.
func (c *Cluster) Pause(_ context.Context, member string) (string, error) {
	n, process, err := c.running(member)
	if err != nil {
		return "", err
	}
	threads, err := n.faultShell.RunToEnd("pause", process.pid)
	if err != nil {
		return "", err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.paused = true
	return fmt.Sprintf("all %s threads of process %s of %s are stopped", threads, process.pid, n.name), nil
}

// Resume implements control.Processes.
func (c *Cluster) Resume(ctx context.Context, member string) error {
	n, err := c.node(member)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.paused = false
	n.mu.Unlock()
	_, err = n.faultShell.Run(ctx, "thaw_all")
	return err
}
