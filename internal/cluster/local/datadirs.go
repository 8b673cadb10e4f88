package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// DefaultDataDir is the folder below which members keep their data if the user names none. Many
// systems keep /tmp in memory, where a sync costs nothing and every figure would flatter.
func DefaultDataDir() string {
	if os.Getenv("TMPDIR") != "" {
		return os.TempDir()
	}
	return firstOnDisk(os.TempDir(), "/var/tmp")
}

// firstOnDisk gives usual, unless that is in memory and other can be used and is not.
func firstOnDisk(usual, other string) string {
	if diskOf(usual).inMemory() && !diskOf(other).inMemory() && unix.Access(other, unix.W_OK|unix.X_OK) == nil {
		return other
	}
	return usual
}

// CheckDataDirs says whether Start could keep the data of that many members below
// the folders. It leaves nothing behind.
func CheckDataDirs(dirs []string, members int) error {
	var trial dataDirs
	_, err := trial.make(dirs, slices.Repeat([]string{"trial"}, max(members, 0)))
	return errors.Join(err, trial.remove())
}

// dataDirs is the folders that a run has made, and so may remove.
type dataDirs struct {
	// own each hold one member's data directory, and the copies that are made beside it.
	own []*Scratch
	// parents were named by the user and did not exist. They go only if empty.
	parents []string
}

// make gives each member a new folder. Call remove even after an error.
func (d *dataDirs) make(parents, members []string) ([]string, error) {
	switch len(parents) {
	case 0:
		parents = []string{DefaultDataDir()}
	case 1, len(members):
	default:
		return nil, fmt.Errorf("there are %d data folders for a cluster of %d; give --data-dir once, or once for each member", len(parents), len(members))
	}
	var dirs []string
	for i, member := range members {
		parent := parents[i%len(parents)]
		dir, err := d.makeBelow(parent, member)
		if err != nil {
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			return nil, fmt.Errorf("cannot keep data in %q: %w; give --data-dir a folder that you can write to", parent, err)
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func (d *dataDirs) makeBelow(parent, member string) (string, error) {
	// Only the last part of the path is made. More would turn a mistyped mount
	// point into a test of some other disk.
	if err := os.Mkdir(parent, 0o777); err == nil {
		d.parents = append(d.parents, parent)
	} else if _, missing := os.Stat(parent); missing != nil {
		return "", err
	}
	own, err := NewScratch(parent, member)
	if err != nil {
		return "", err
	}
	d.own = append(d.own, own)
	dir := filepath.Join(own.Path, "data")
	return dir, os.Mkdir(dir, 0o700)
}

func (d *dataDirs) remove() error {
	var errs []error
	for _, dir := range d.own {
		errs = append(errs, dir.Remove())
	}
	for _, dir := range slices.Backward(d.parents) {
		_ = os.Remove(dir) // It stays if someone else has put something in it.
	}
	return errors.Join(errs...)
}
