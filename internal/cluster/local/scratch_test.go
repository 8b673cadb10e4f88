package local

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheNextRunRemovesOnlyWhatAKilledOneLeft(t *testing.T) {
	temp, disk, otherDisk := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	start := func(parent string) *Scratch {
		s, err := NewScratch(parent, "m0")
		must(t, err)
		must(t, os.WriteFile(filepath.Join(s.Path, "db"), nil, 0o600))
		return s
	}
	live, here, inTemp, elsewhere, moved := start(disk), start(disk), start(temp), start(otherDisk), start(disk)
	lookalike := filepath.Join(disk, "etcdbench-m0-1")
	must(t, os.Mkdir(lookalike, 0o700))
	must(t, os.WriteFile(filepath.Join(lookalike, "db"), nil, 0o600))
	must(t, os.Symlink(lookalike, filepath.Join(temp, "etcdbench-m0-1"+linkSuffix)))
	must(t, os.Rename(moved.Path, moved.Path+"-kept"))
	// This is all that the death of a process does.
	for _, killed := range []*Scratch{here, inTemp, elsewhere, moved} {
		must(t, killed.Lock.Close())
	}

	must(t, start(disk).Remove())
	for dir, stays := range map[string]bool{
		live.Path: true, lookalike: true, moved.Path + "-kept": true,
		here.Path: false, inTemp.Path: false, elsewhere.Path: false,
	} {
		if _, err := os.Stat(filepath.Join(dir, "db")); (err == nil) != stays {
			t.Errorf("%s should stay: %t, and gives %v", dir, stays, err)
		}
	}
	must(t, live.Remove())
	must(t, os.Remove(filepath.Join(temp, "etcdbench-m0-1"+linkSuffix)))
	wantEmpty(t, temp)
	wantEmpty(t, otherDisk)
}
