package local

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
)

// This file is what faults may do to the members' disks.

var _ faults.Disks = (*Cluster)(nil)

// CheckDisks says whether this machine can do the disk faults that are planned.
func CheckDisks(cfg Config) error {
	var removals []string
	for _, fault := range cfg.Faults {
		if fault.Needs()&faults.NeedDisks != 0 {
			removals = append(removals, "--set faults."+fault.Name+"=null")
		}
	}
	if removals == nil {
		return nil
	}
	if err := volume.Check(); err != nil {
		return fmt.Errorf("disk faults cannot be done here: %w\n"+
			"they work on Linux 5.19 or later, in a virtual machine too; here, kill, pause, slow-cpu and the network faults work\n"+
			"to go without, add %s, and --set expect=null if the expectations count on them", err, strings.Join(removals, " "))
	}
	return nil
}

// prepareStorage readies a member for the disk faults that are planned.
func (m *member) prepareStorage(planned []faults.Spec) (err error) {
	m.volume, err = volume.New(m.dir, planned)
	return err
}

// settleStorage is called once the member has served for the first time. With
// unsafe-no-fsync, a loss of power would otherwise take even its identity.
func (m *member) settleStorage() error {
	if m.volume == nil {
		return nil
	}
	p, err := m.running()
	if err != nil {
		return err
	}
	if !p.disk.Trapped() {
		return errors.New("none of its syncs came through the disk filter; a wrapper script must run etcd itself, and not through a daemon")
	}
	return m.volume.Settle()
}

// resettleStorage is called when the run has changed the files of a member that does
// not run. A loss of power must neither undo that nor bring old files back.
func (m *member) resettleStorage() error {
	if m.volume == nil {
		return nil
	}
	m.volume.Close()
	return m.volume.Settle()
}

func (c *Cluster) memberOnVolume(name string) (*member, error) {
	m, err := c.member(name)
	if err == nil && m.volume == nil {
		return nil, errors.New("no disk fault was planned")
	}
	return m, err
}

// Impair implements faults.Disks.
func (c *Cluster) Impair(name string, rule faults.DiskRule) (faults.Impairment, error) {
	m, err := c.memberOnVolume(name)
	if err != nil {
		return nil, err
	}
	// Members must not share their jitter, or a quorum would gain nothing by it.
	return impairment{m.volume.Apply(rule, xxhash.Sum64String(name)), m}, nil
}

type impairment struct {
	*volume.Rule
	member *member
}

func (i impairment) Lift() error {
	i.Rule.Lift()
	i.member.mu.Lock()
	defer i.member.mu.Unlock()
	return i.member.revive()
}

// DropUnsynced implements faults.Disks.
func (c *Cluster) DropUnsynced(name string) (int64, error) {
	m, err := c.memberOnVolume(name)
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fate == nil {
		return 0, errors.New("it is still running")
	}
	return m.volume.DropUnsynced()
}

// revive starts a member that died of its disk, unless a fault still keeps it
// down. The caller holds m.mu.
func (m *member) revive() error {
	if !m.felled || m.kept || m.retired || m.volume.Failing() {
		return nil
	}
	return m.launch()
}

// diedOfDisk says whether a failed call explains the end of the process. etcd
// survives some, such as one on a snapshot that it is receiving, and a later crash
// must not hide behind that.
func (p *process) diedOfDisk(e exit) bool {
	const promptly = 5 * time.Second
	if p.disk == nil || e.killed || e.terminated {
		return false
	}
	failure := p.disk.LastFailure()
	return failure.Errno != 0 && (time.Since(failure.Time) < promptly || strings.Contains(e.reason, failure.Errno.Error()))
}

// addedToSyncs gives history.Metrics.WALFsyncAdded for a reading of the process.
func (p *process) addedToSyncs(walFsync *history.Histogram) *float64 {
	if p.disk == nil || walFsync == nil {
		return nil
	}
	return new(p.disk.Added(walFsync).Seconds())
}
