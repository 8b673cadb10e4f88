package local

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
)

// This file stands in for systemd or a kubelet, for members that the run has given
// a reason to crash.

// supervision is a member's state under its supervisor. The zero value is none.
type supervision struct {
	// damaged is set from the tampering with its files until it gets new ones, and
	// onTrial from a change of its command until it has served.
	damaged, onTrial bool
	// garbled is set if its database can no longer be opened safely.
	garbled bool
	// forgetful is set if it has lost entries of its log.
	forgetful bool
	// crashed is set if the latest process ended by itself under supervision.
	crashed bool
	// crashes counts those since the latest damage, and cause explains the last.
	crashes int
	cause   string
}

// The pause before a crashed member is started again doubles from firstBackoff.
const (
	firstBackoff = 250 * time.Millisecond
	maxDoublings = 4
)

// supervise reports whether the run has caused a process to end by itself, and if it
// has damaged the member, starts that again after a while. The caller holds m.mu.
func (m *member) supervise(p *process, end exit) bool {
	// No damage makes a process get a signal from outside.
	if !m.damaged && !m.onTrial || !end.ownDoing() {
		return false
	}
	backoff := firstBackoff << min(m.crashes, maxDoublings)
	m.crashed, m.crashes, m.cause = true, m.crashes+1, end.explain()
	if m.damaged {
		time.AfterFunc(backoff, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.process == p && !m.kept && !m.retired {
				m.noteFailedStart(m.launch())
			}
		})
	}
	return true
}

// mend is called when a member that does not run has been given sound files, or none.
func (m *member) mend() error {
	m.mu.Lock()
	m.damaged, m.garbled, m.forgetful, m.crashes = false, false, false, 0
	m.mu.Unlock()
	return m.resettleStorage()
}

func (m *member) supervised() supervision {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.supervision
}

// damagedPatience is how long a damaged member gets to serve at the end of a run.
const damagedPatience = 10 * time.Second

// excuseDamaged waits for the damaged members, and stops those that do not serve. If
// that leaves no quorum, it excuses the rest too. The error wraps cluster.ErrDamaged.
func (c *Cluster) excuseDamaged(ctx context.Context) error {
	members := c.current()
	var wg sync.WaitGroup
	for _, m := range members {
		if !m.supervised().damaged {
			continue
		}
		wg.Go(func() {
			waiting, cancel := context.WithTimeout(ctx, damagedPatience)
			defer cancel()
			err := m.whileAlive(waiting, func(ctx context.Context) error { return c.probe.AwaitRead(ctx, m.name, healthKey) })
			if err != nil && ctx.Err() == nil {
				// It fails only for a member that has died unplanned, which is on record.
				_, _ = m.kill(ctx)
				m.excused.Store(true)
			}
		})
	}
	wg.Wait()
	var down []string
	for _, m := range members {
		if m.excused.Load() {
			down = append(down, m.name)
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
