package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/damage"
	"github.com/etcdbench/etcdbench/internal/cluster/local/supervisor"
	"github.com/etcdbench/etcdbench/internal/control"
)

// These say what damage does to a member's entries and votes.
const (
	// logKept is also for a log that etcd refuses to start on.
	logKept = true
	logLost = false
)

// applyDamage damages the files of a member that does not run.
func (c *Cluster) applyDamage(name string, keepsLog bool, plan func(*member) (damage.Plan, error)) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	if m.State().Down == nil {
		return "", errors.New("it is still running")
	}
	t, err := plan(m)
	if err != nil {
		return "", err
	}
	m.NoteDamage(t.Detail, keepsLog)
	return t.Detail, errors.Join(t.Do(), m.ResetVolume())
}

// noteLostEntries is for a member that loses entries of its log. A majority of those can
// elect a leader that contradicts what the others have committed, which ends them.
func (c *Cluster) noteLostEntries(m *member) {
	m.lostEntries.Store(true)
	members := c.voters()
	rest := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.lostEntries.Load() })
	for _, other := range rest {
		if len(members)-len(rest) > len(members)/2 && !other.State().Damaged {
			other.NoteDamage("a majority of the members has lost entries that it holds", logLost)
		}
	}
}

// clearDamage is called when a member that does not run has been given sound files, or none.
func (m *member) clearDamage() error {
	m.garbled.Store(false)
	m.lostEntries.Store(false)
	return m.ClearDamage()
}

// CorruptWAL implements control.Files.
func (c *Cluster) CorruptWAL(name string, how control.Corruption, seed uint64) (string, error) {
	return c.applyDamage(name, how != control.Drop, func(m *member) (damage.Plan, error) {
		t, err := damage.WAL(m.MemberDir(), how, seed)
		if err == nil && how == control.Drop {
			c.noteLostEntries(m)
		}
		return t, err
	})
}

// CorruptDatabase implements control.Files.
func (c *Cluster) CorruptDatabase(name string, how control.Corruption, seed uint64) (string, error) {
	return c.applyDamage(name, logKept, func(m *member) (damage.Plan, error) {
		// bbolt would crash this process too.
		if m.garbled.Load() {
			return damage.Plan{}, errors.New("its database is garbled already")
		}
		m.garbled.Store(how == control.Garble)
		return damage.Database(m.MemberDir(), c.described.Prefix, how, seed)
	})
}

// Wipe implements control.Files.
func (c *Cluster) Wipe(name string, rejoin bool) (string, error) {
	return c.applyDamage(name, logLost, func(m *member) (damage.Plan, error) {
		return damage.Plan{Detail: "its data was wiped", Do: func() error {
			m.garbled.Store(false)
			c.noteLostEntries(m)
			if rejoin {
				place := append(c.placementAmong(m, c.voters()), joining)
				m.EditCommand(func(next *supervisor.Command) { next.Placement = place })
			}
			return m.Erase()
		}}, nil
	})
}

// copyDir is where CopyData leaves its copy.
func (m *member) copyDir() string { return filepath.Join(m.Dir, "copy") }

// CopyData implements control.Files.
func (c *Cluster) CopyData(from, to string) error {
	source, err := c.member(from)
	if err != nil {
		return err
	}
	return c.withMember(to, func(m *member) error { return damage.Copy(source.MemberDir(), m.copyDir()) })
}

// SwapData implements control.Files. The source counts as damaged too, since its peers
// cannot tell the two apart.
func (c *Cluster) SwapData(from, to string) (string, error) {
	source, err := c.member(from)
	if err != nil {
		return "", err
	}
	return c.applyDamage(to, logLost, func(m *member) (damage.Plan, error) {
		return damage.Plan{Detail: "its data was replaced with a copy of " + from + "'s", Do: func() error {
			source.NoteDamage(to+" was given a copy of its data, and so its ID", logLost)
			m.garbled.Store(source.garbled.Load())
			if err := m.Erase(); err != nil {
				return err
			}
			return os.Rename(m.copyDir(), m.MemberDir())
		}}, nil
	})
}

// Reaction implements control.Files.
func (c *Cluster) Reaction(ctx context.Context, name string) (string, bool) {
	m, err := c.member(name)
	if err != nil {
		return err.Error(), true
	}
	// loop is the number of crashes that make a loop.
	const limit, loop = 500 * time.Millisecond, 3
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var status *history.Status
	err = m.WhileAlive(ctx, func(ctx context.Context) (err error) {
		if status, err = c.probe.Status(ctx, name); err != nil {
			status = nil
		}
		return c.awaitRead(ctx, m)
	})
	var seen []string
	switch s := m.State(); {
	case err == nil && s.Crashes == 0:
		seen = append(seen, "serves")
	case err == nil:
		seen = append(seen, fmt.Sprintf("serves, after crashes (%d), the last with %s", s.Crashes, s.Cause))
	case s.Crashes >= loop:
		return fmt.Sprintf("crash-loops, and has ended %d times with %s", s.Crashes, s.Cause), true
	case s.Crashes > 0:
		seen = append(seen, "ended with "+s.Cause)
	default:
		seen = append(seen, "does not serve")
	}
	if status != nil && len(status.Alarms) > 0 {
		seen = append(seen, "reports the alarm "+strings.Join(status.Alarms, ", "))
	}
	return strings.Join(seen, ", and "), err == nil
}

// damagedLimit is how long a damaged member gets to serve at the end of a run.
const damagedLimit = 10 * time.Second

// excuseDamaged waits for the damaged members, and stops those that do not serve. If
// that leaves no quorum, it excuses the rest too. The error wraps cluster.ErrDamaged.
func (c *Cluster) excuseDamaged(ctx context.Context) error {
	members := c.voters()
	cluster.Parallel(members, func(m *member) error {
		if m.State().Damaged && c.awaitAlive(ctx, m, damagedLimit) != nil && ctx.Err() == nil {
			// It fails only for a member that has died unplanned, which is on record.
			_, _ = m.Kill(ctx)
			m.excused.Store(true)
		}
		return nil
	})
	var down []string
	for _, m := range members {
		if m.excused.Load() {
			down = append(down, m.Name)
		}
	}
	if down == nil {
		return nil
	}
	if len(members)-len(down) <= len(members)/2 {
		for _, m := range members {
			m.excused.Store(true)
		}
	}
	return fmt.Errorf("%w, and these do not serve: %s", cluster.ErrDamaged, strings.Join(down, ", "))
}
