package supervisor

import (
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/control"
)

var errNoVolume = errors.New("no disk fault was planned")

// SettleVolume is called once the member has served for the first time. With
// unsafe-no-fsync, a loss of power would otherwise take even its identity.
func (u *Unit) SettleVolume() error {
	if u.Volume == nil {
		return nil
	}
	p, err := u.Running()
	if err != nil {
		return err
	}
	if !p.Disk.Trapped() {
		return errors.New("none of its syncs came through the disk filter; a wrapper script must run etcd itself, and not through a daemon")
	}
	return u.Volume.Settle()
}

// ResetVolume is called when the run has changed the files of a member that does
// not run. A loss of power must neither undo that nor bring old files back.
func (u *Unit) ResetVolume() error {
	if u.Volume == nil {
		return nil
	}
	u.Volume.Close()
	return u.Volume.Settle()
}

// ApplyDiskRule is as in control.Disks.
func (u *Unit) ApplyDiskRule(rule control.DiskRule) (control.ActiveDiskRule, error) {
	if u.Volume == nil {
		return nil, errNoVolume
	}
	// Members must not share their jitter, or a quorum would gain nothing by it.
	return activeRule{u.Volume.Apply(rule, xxhash.Sum64String(u.Name)), u}, nil
}

type activeRule struct {
	*volume.Rule
	unit *Unit
}

func (i activeRule) Lift() error {
	i.Rule.Lift()
	i.unit.mu.Lock()
	defer i.unit.mu.Unlock()
	return i.unit.restartAfterDiskCrash()
}

// DropUnsynced is as in control.Disks.
func (u *Unit) DropUnsynced() (int64, error) {
	if u.Volume == nil {
		return 0, errNoVolume
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.state.Down == nil {
		return 0, errors.New("it is still running")
	}
	return u.Volume.DropUnsynced()
}

// restartAfterDiskCrash starts a member that died of its disk, unless a fault still keeps it
// down. The caller holds u.mu.
func (u *Unit) restartAfterDiskCrash() error {
	if !u.state.diskCrashed || u.state.KeptDown || u.stopped || u.Volume.Failing() {
		return nil
	}
	return u.launch()
}
