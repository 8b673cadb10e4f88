package datadir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestTheNextRunRemovesOnlyWhatAKilledOneLeft(t *testing.T) {
	temp, disk, otherDisk := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	start := func(parent string) *Scratch {
		s, err := NewScratch(parent, "m0")
		testutil.Must(t, err)
		testutil.Must(t, os.WriteFile(filepath.Join(s.Path, "db"), nil, 0o600))
		return s
	}
	live, here, inTemp, elsewhere, moved := start(disk), start(disk), start(temp), start(otherDisk), start(disk)
	lookalike := filepath.Join(disk, "etcdbench-m0-1")
	testutil.Must(t, os.Mkdir(lookalike, 0o700))
	testutil.Must(t, os.WriteFile(filepath.Join(lookalike, "db"), nil, 0o600))
	testutil.Must(t, os.Symlink(lookalike, filepath.Join(temp, "etcdbench-m0-1"+linkSuffix)))
	testutil.Must(t, os.Rename(moved.Path, moved.Path+"-kept"))
	// This is all that the death of a process does.
	for _, killed := range []*Scratch{here, inTemp, elsewhere, moved} {
		testutil.Must(t, killed.Lock.Close())
	}

	testutil.Must(t, start(disk).Remove())
	for dir, stays := range map[string]bool{
		live.Path: true, lookalike: true, moved.Path + "-kept": true,
		here.Path: false, inTemp.Path: false, elsewhere.Path: false,
	} {
		if _, err := os.Stat(filepath.Join(dir, "db")); (err == nil) != stays {
			t.Errorf("%s should stay: %t, and gives %v", dir, stays, err)
		}
	}
	testutil.Must(t, live.Remove())
	testutil.Must(t, os.Remove(filepath.Join(temp, "etcdbench-m0-1"+linkSuffix)))
	wantEmpty(t, temp)
	wantEmpty(t, otherDisk)
}
