package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
)

// This file is what faults may do to the members' files.

var _ faults.Files = (*Cluster)(nil)

// A tampering is planned before it is done, so that the record can say what it is.
type tampering struct {
	detail string
	do     func() error
}

// raftLog says what damage does to a member's entries and votes.
type raftLog bool

const (
	// logKept is also for a log that etcd refuses to start on.
	logKept raftLog = true
	logLost raftLog = false
)

// tamper damages the files of a member that does not run.
func (c *Cluster) tamper(name string, log raftLog, plan func(*member) (tampering, error)) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	m.mu.Lock()
	runs := m.fate == nil
	m.mu.Unlock()
	if runs {
		return "", errors.New("it is still running")
	}
	t, err := plan(m)
	if err != nil {
		return "", err
	}
	m.noteDamage(t.detail, log)
	return t.detail, errors.Join(t.do(), m.resettleStorage())
}

// noteForgetful is for a member that loses entries of its log. A majority of those can
// elect a leader that contradicts what the others have committed, which ends them.
func (c *Cluster) noteForgetful(m *member) {
	m.mu.Lock()
	m.forgetful = true
	m.mu.Unlock()
	members := c.current()
	rest := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.supervised().forgetful })
	for _, other := range rest {
		if len(members)-len(rest) > len(members)/2 && !other.supervised().damaged {
			other.noteDamage("a majority of the members has lost entries that it holds", logLost)
		}
	}
}

func (m *member) noteDamage(detail string, log raftLog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.damaged, m.crashes = true, 0
	m.rec.Append(&history.Damage{Time: m.rec.Now(), Member: m.name, Detail: detail, LogKept: bool(log)})
}

func (m *member) setGarbled(garbled bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.garbled = garbled
}

// CorruptWAL implements faults.Files.
func (c *Cluster) CorruptWAL(name string, how faults.Corruption, seed uint64) (string, error) {
	return c.tamper(name, raftLog(how != faults.Drop), func(m *member) (tampering, error) {
		t, err := planWALDamage(filepath.Join(m.files(), "wal"), how, chance(seed))
		if err == nil && how == faults.Drop {
			c.noteForgetful(m)
		}
		return t, err
	})
}

// CorruptDatabase implements faults.Files.
func (c *Cluster) CorruptDatabase(name string, how faults.Corruption, seed uint64) (string, error) {
	return c.tamper(name, logKept, func(m *member) (tampering, error) {
		// bbolt would crash this process too.
		if m.supervised().garbled {
			return tampering{}, errors.New("its database is garbled already")
		}
		m.setGarbled(how == faults.Garble)
		return planDatabaseDamage(filepath.Join(m.files(), "snap", "db"), c.preloaded.contents.FreePrefix, how, chance(seed))
	})
}

// Wipe implements faults.Files.
func (c *Cluster) Wipe(name string, rejoin bool) (string, error) {
	return c.tamper(name, logLost, func(m *member) (tampering, error) {
		return tampering{"its data was wiped", func() error {
			m.setGarbled(false)
			c.noteForgetful(m)
			if rejoin {
				place := append(c.place(m, c.current()), joining)
				m.mu.Lock()
				m.place = place
				m.mu.Unlock()
			}
			return m.erase()
		}}, nil
	})
}

// copied is where CopyData leaves its copy.
func (m *member) copied() string { return filepath.Join(m.dir, "copy") }

// CopyData implements faults.Files.
func (c *Cluster) CopyData(from, to string) error {
	source, err := c.member(from)
	if err != nil {
		return err
	}
	m, err := c.member(to)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(m.copied()); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(source.files()), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(filepath.Join(m.copied(), path), 0o700)
		case filepath.Ext(path) == ".tmp":
			// It is a WAL segment in reserve.
			return nil
		}
		return copySparsely(filepath.Join(source.files(), path), filepath.Join(m.copied(), path))
	})
}

// copySparsely writes no runs of zeros, which make up most of a young WAL segment. The
// source is paused meanwhile.
func copySparsely(from, to string) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	chunk, zeros := make([]byte, 1<<20), make([]byte, 1<<20)
	for at := int64(0); ; {
		n, err := source.Read(chunk)
		if errors.Is(err, io.EOF) {
			return target.Truncate(at)
		} else if err == nil && !bytes.Equal(chunk[:n], zeros[:n]) {
			_, err = target.WriteAt(chunk[:n], at)
		}
		if err != nil {
			return err
		}
		at += int64(n)
	}
}

// SwapData implements faults.Files. The source counts as damaged too, since its peers
// cannot tell the two apart.
func (c *Cluster) SwapData(from, to string) (string, error) {
	source, err := c.member(from)
	if err != nil {
		return "", err
	}
	return c.tamper(to, logLost, func(m *member) (tampering, error) {
		return tampering{"its data was replaced with a copy of " + from + "'s", func() error {
			source.noteDamage(to+" was given a copy of its data, and so its ID", logLost)
			m.setGarbled(source.supervised().garbled)
			if err := m.erase(); err != nil {
				return err
			}
			return os.Rename(m.copied(), m.files())
		}}, nil
	})
}

// Reaction implements faults.Files.
func (c *Cluster) Reaction(ctx context.Context, name string) (string, bool) {
	m, err := c.member(name)
	if err != nil {
		return err.Error(), true
	}
	// loop is the number of crashes that make a loop.
	const glance, loop = 500 * time.Millisecond, 3
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	var status *history.Status
	err = m.whileAlive(ctx, func(ctx context.Context) (err error) {
		if status, err = c.probe.Status(ctx, name); err != nil {
			status = nil
		}
		return c.probe.AwaitRead(ctx, name, healthKey)
	})
	var seen []string
	switch s := m.supervised(); {
	case err == nil && s.crashes == 0:
		seen = append(seen, "serves")
	case err == nil:
		seen = append(seen, fmt.Sprintf("serves, after crashes (%d), the last with %s", s.crashes, s.cause))
	case s.crashes >= loop:
		return fmt.Sprintf("crash-loops, and has ended %d times with %s", s.crashes, s.cause), true
	case s.crashes > 0:
		seen = append(seen, "ended with "+s.cause)
	default:
		seen = append(seen, "does not serve")
	}
	if status != nil && len(status.Alarms) > 0 {
		seen = append(seen, "reports the alarm "+strings.Join(status.Alarms, ", "))
	}
	return strings.Join(seen, ", and "), err == nil
}
