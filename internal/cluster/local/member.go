package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/scenarios"
)

// member is one member through all its processes. It keeps its data, ports and
// log from one to the next.
type member struct {
	name, zone string
	// env is added to the environment of each process, as NAME=VALUE.
	env          []string
	dir, log     string
	disk         disk
	client, peer *port
	// identity is what it said at the start. Its ID and version may have changed since.
	identity cluster.Identity
	rec      history.Recorder
	governor governor
	// volume is nil unless a disk fault is planned.
	volume *volume.Volume
	// outside is set while it has no vote: before it is added, and while it is replaced.
	outside atomic.Bool
	// excused is set if damage explains that it does not serve at the end of the run.
	excused atomic.Bool

	mu sync.Mutex
	command
	supervision
	// process is the latest, which may have ended.
	process *process
	// ended is closed once the end of process has been recorded, and fate set.
	ended chan struct{}
	fate  error
	// doomed is set once the run has sent SIGKILL to process, and leaving SIGTERM.
	doomed, leaving, paused bool
	// felled is set if process died of a disk fault. kept is set from a kill, a
	// shutdown or a pause until its undoing, and keeps such a member down.
	felled, kept bool
	// Ends are recorded only while a member is enlisted. Before, they are errors
	// of Start; after it is retired, the history may be closed.
	enlisted, retired bool
}

// command is what a member's next process is started with.
type command struct {
	program program
	// changed holds the flags of each rolling restart so far. tuning has them, and
	// the cluster's, as the program spells them.
	changed       [][]scenarios.Flag
	tuning, place []scenarios.Flag
}

func (m *member) votes() bool { return !m.outside.Load() }

func (m *member) describe(id uint64, learner bool) history.Member {
	return history.Member{Name: m.name, ID: id, Learner: learner, Zone: m.zone, FileSystem: m.disk.fileSystem, Device: m.disk.device}
}

var errKilled = errors.New("a fault has ended it")

func (m *member) start() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kept = false
	return m.launch()
}

// awaitFirstLog gives a new member a moment to make its WAL. Before that it asks its peers
// whether they know it, and two that ask each other both wait a second for the answer.
func (m *member) awaitFirstLog(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for live := true; live; live = sleep.For(ctx, 2*time.Millisecond) {
		entries, _ := os.ReadDir(filepath.Join(m.dir, "member")) // It may not be there yet.
		begun := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), "wal") })
		if _, fate := m.running(); begun || fate != nil {
			return
		}
	}
}

// launch starts a process. The caller holds m.mu.
func (m *member) launch() error {
	switch {
	case m.retired:
		return errors.New("the cluster has been stopped")
	case m.process != nil && m.fate == nil:
		return errors.New("it is running already")
	}
	p, err := startProcess(m.program, tuning.Arguments(slices.Concat(m.tuning, m.place)), m.env, m.log, m.volume)
	if err != nil {
		return err
	}
	m.process, m.ended, m.fate = p, make(chan struct{}), nil
	m.doomed, m.leaving, m.paused, m.felled, m.crashed = false, false, false, false, false
	m.record(history.MemberStarted, "")
	go m.watch(p)
	return nil
}

// watch records the end of a process. It was planned only if the run's signal or a
// disk fault caused it: a member that crashed a moment before the signal has still crashed.
func (m *member) watch(p *process) {
	exit := p.wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	change, detail := history.MemberStopped, exit.status
	m.fate = errKilled
	if m.felled = p.diedOfDisk(exit); m.felled {
		change, detail = history.MemberCrashed, exit.explain()
	} else if planned := m.doomed && exit.killed || m.leaving && exit.terminated; !planned {
		change, detail = history.MemberDied, exit.explain()
		m.fate = fmt.Errorf("%s (see %s)", detail, m.log)
		if m.supervise(p, exit) {
			change = history.MemberCrashed
		}
	}
	// Any other end during the start-up is an error of the set-up.
	panicked := strings.HasPrefix(exit.reason, "panic: ") && !m.doomed
	if (m.enlisted || panicked) && !m.retired {
		event := history.MemberEvent{Time: m.rec.Now(), Member: m.name, Change: change, Detail: detail}
		if change == history.MemberDied && exit.ownDoing() {
			// The folder of the logs lies beside the history.
			event.LastWords = &history.LastWords{Line: exit.reason, Log: filepath.Join(filepath.Base(filepath.Dir(m.log)), filepath.Base(m.log))}
		}
		m.rec.Append(&event)
	}
	close(m.ended)
	// The fault may have ended while the member was on its way out.
	m.noteFailedStart(m.revive())
}

// noteFailedStart is for a start that has no caller to fail. The caller holds m.mu.
func (m *member) noteFailedStart(err error) {
	if err != nil {
		m.fate = fmt.Errorf("it could not be started again: %w", err)
		m.record(history.MemberDied, m.fate.Error())
	}
}

func (m *member) record(change history.MemberChange, detail string) {
	m.rec.Append(&history.MemberEvent{Time: m.rec.Now(), Member: m.name, Change: change, Detail: detail})
}

// enlist ends the start-up. It fails if the member has died already.
func (m *member) enlist() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.enlisted = true
	return m.fate
}

// whileAlive calls do, and cuts it short if the member's process ends. If the
// member was revived at once, it calls do again.
func (m *member) whileAlive(ctx context.Context, do func(context.Context) error) error {
	m.mu.Lock()
	ended := m.ended
	m.mu.Unlock()
	life, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-ended:
			cancel()
		case <-life.Done():
		}
	}()
	err := do(life)
	m.mu.Lock()
	fate, revived := m.fate, m.ended != ended
	m.mu.Unlock()
	switch {
	case fate != nil:
		return fate
	case revived:
		return m.whileAlive(ctx, do)
	}
	return err
}

// running gives the member's process, unless that has ended or is paused.
func (m *member) running() (*process, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.fate != nil:
		return nil, m.fate
	case m.paused:
		return nil, errors.New("it is paused")
	}
	return m.process, nil
}

// signal sends a signal to the member's process, and notes what it means.
func (m *member) signal(sig syscall.Signal) (*process, <-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fate != nil {
		return nil, nil, fmt.Errorf("it was down already: %w", m.fate)
	}
	// A process that has only just ended is left for watch to explain.
	if err := m.process.signal(sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return nil, nil, fmt.Errorf("signalling process %d: %w", m.process.pid, err)
	} else if err == nil && sig == syscall.SIGKILL {
		m.doomed = true
	}
	m.leaving = m.leaving || sig == syscall.SIGTERM
	m.paused = sig == syscall.SIGSTOP
	return m.process, m.ended, nil
}

// keepDown does what a kill, a shutdown and a pause share. A member that has died
// of a disk fault or of damage, before or meanwhile, is as silent as any of them could make it.
func (m *member) keepDown(silence func() (string, error)) (string, error) {
	m.mu.Lock()
	m.kept = true
	m.mu.Unlock()
	evidence, err := silence()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.felled {
		return fmt.Sprintf("process %d had ended of a disk fault", m.process.pid), nil
	}
	if m.crashed {
		return fmt.Sprintf("process %d had crashed", m.process.pid), nil
	}
	m.kept = err == nil
	return evidence, err
}

func (m *member) kill(ctx context.Context) (string, error) {
	return m.keepDown(func() (string, error) { return m.sigkill(ctx) })
}

func (m *member) shutdown(ctx context.Context) (string, error) {
	return m.keepDown(func() (string, error) { return m.sigterm(ctx) })
}

func (m *member) pause(ctx context.Context) (string, error) {
	return m.keepDown(func() (string, error) { return m.sigstop(ctx) })
}

func (m *member) sigkill(ctx context.Context) (string, error) {
	p, ended, err := m.signal(syscall.SIGKILL)
	if err != nil {
		return "", err
	}
	select {
	case <-ended:
	case <-ctx.Done():
		return "", fmt.Errorf("process %d has not ended after SIGKILL: %w", p.pid, ctx.Err())
	}
	if _, fate := m.running(); !errors.Is(fate, errKilled) {
		return "", fmt.Errorf("it died of something else: %w", fate)
	}
	return fmt.Sprintf("process %d ended by SIGKILL", p.pid), nil
}

// sigterm kills a member that does not end in time, so that it is in a known state.
func (m *member) sigterm(ctx context.Context) (string, error) {
	began := time.Now()
	p, ended, err := m.signal(syscall.SIGTERM)
	if err != nil {
		return "", err
	}
	select {
	case <-ended:
	case <-ctx.Done():
		killing, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
		defer cancel()
		evidence, err := m.sigkill(killing)
		return fmt.Sprintf("%s, having outlasted SIGTERM by %s", evidence, time.Since(began).Round(time.Second)), err
	}
	if _, fate := m.running(); !errors.Is(fate, errKilled) {
		return "", fmt.Errorf("it died of something else: %w", fate)
	}
	return fmt.Sprintf("process %d ended %s after SIGTERM", p.pid, time.Since(began).Round(time.Millisecond)), nil
}

// sigstop waits for evidence, since a thread inside a system call such as fsync
// stops only once that returns.
func (m *member) sigstop(ctx context.Context) (string, error) {
	p, ended, err := m.signal(syscall.SIGSTOP)
	if err != nil {
		return "", err
	}
	for {
		evidence, err := p.frozen()
		if err == nil {
			return evidence, nil
		}
		select {
		case <-ended:
			_, fate := m.running()
			return "", fmt.Errorf("it ended instead: %w", fate)
		case <-ctx.Done():
			return "", errors.Join(fmt.Errorf("process %d has not stopped: %w", p.pid, err), m.resume())
		case <-time.After(time.Millisecond):
		}
	}
}

// resume has nothing to undo for a member that died while it was paused. Its
// death is on record already.
func (m *member) resume() error {
	_, _, err := m.signal(syscall.SIGCONT)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kept = false; m.crashed {
		return m.launch()
	} else if m.fate != nil {
		return m.revive()
	}
	return err
}

// retire ends the member for good, and gives up its ports.
func (m *member) retire(ctx context.Context) error {
	m.mu.Lock()
	m.retired = true
	started := m.process != nil
	m.mu.Unlock()
	defer m.client.release()
	defer m.peer.release()
	if m.volume != nil {
		defer m.volume.Close()
	}
	if !started {
		return nil
	}
	_, err := m.kill(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fate == nil {
		return fmt.Errorf("stopping member %s: %w", m.name, err)
	}
	return nil
}
