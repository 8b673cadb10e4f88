package datadir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	scratchPrefix = "etcdbench-"
	lockName      = "etcdbench.lock"
	linkSuffix    = ".link"
)

// Scratch is a directory that belongs to one run. If that is killed, the next run removes it.
//
// The run holds a lock on a file in it, which the kernel releases however the process ends.
// The file names the machine and the directory, so a directory that someone has copied or moved
// to keep it is no longer a Scratch.
type Scratch struct {
	// Path is absolute, and has no link in it.
	Path string
	// Lock may be handed to a child process, which then keeps the directory too.
	Lock *os.File
	// link, if set, leads to it from Default, for a run that is given another parent.
	link string
}

// NewScratch makes a directory below parent, with the purpose in its name. It first removes those
// of runs that were killed.
func NewScratch(parent, purpose string) (*Scratch, error) {
	// etcd cleans its path, which changes the meaning of ".." after a link.
	parent, err := realPath(parent)
	if err != nil {
		return nil, err
	}
	temp, noTemp := realPath(Default())
	elsewhere := noTemp == nil && temp != parent
	removeAbandoned(parent)
	if elsewhere {
		removeAbandoned(temp)
	}
	dir, err := os.MkdirTemp(parent, scratchPrefix+purpose+"-")
	if err != nil {
		return nil, err
	}
	s := &Scratch{Path: dir}
	if s.Lock, err = os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	// Without the claim nobody takes it for abandoned: not before it is locked, nor on a file
	// system that has no locks.
	if unix.Flock(int(s.Lock.Fd()), unix.LOCK_EX) != nil {
		return s, nil
	}
	if _, err := s.Lock.WriteString(claimOf(dir)); err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	if link := filepath.Join(temp, filepath.Base(dir)+linkSuffix); elsewhere && os.Symlink(dir, link) == nil {
		s.link = link
	}
	return s, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	here, err := unix.Getwd()
	return filepath.Join(here, path), err
}

func claimOf(dir string) string {
	host, _ := os.Hostname() // A machine without a name still has its locks.
	return "etcdbench removes this directory once no process holds a lock on this file.\n" + host + "\n" + dir + "\n"
}

// Remove removes the directory with all that it holds. The lock's file goes last, so that a
// removal that is cut short is taken up again.
func (s *Scratch) Remove() error {
	defer func() { _ = s.Lock.Close() }()
	entries, _ := os.ReadDir(s.Path) // RemoveAll has the same complaint.
	for _, entry := range entries {
		if entry.Name() == lockName {
			continue
		}
		if err := os.RemoveAll(filepath.Join(s.Path, entry.Name())); err != nil {
			return err
		}
	}
	if s.link != "" {
		_ = os.Remove(s.link) // The next run removes one that leads nowhere.
	}
	return os.RemoveAll(s.Path)
}

// removeAbandoned does its best. What it cannot remove is no reason to refuse a run.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		name, isLink := strings.CutSuffix(entry.Name(), linkSuffix)
		path := filepath.Join(parent, entry.Name())
		switch {
		case !strings.HasPrefix(name, scratchPrefix):
		case !isLink:
			removeIfAbandoned(path)
		case isOwn(path, fs.ModeSymlink):
			dir, err := os.Readlink(path)
			if err != nil || filepath.Base(dir) != name {
				continue
			}
			removeIfAbandoned(dir)
			if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
				_ = os.Remove(path)
			}
		}
	}
}

func removeIfAbandoned(dir string) {
	file := filepath.Join(dir, lockName)
	if !isOwn(dir, fs.ModeDir) || !isOwn(file, 0) {
		return
	}
	lock, err := os.OpenFile(file, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = lock.Close() }()
	want := claimOf(dir)
	claim, err := io.ReadAll(io.LimitReader(lock, int64(len(want))+1))
	if err == nil && string(claim) == want && unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		_ = (&Scratch{Path: dir, Lock: lock}).Remove()
	}
}

// isOwn reports whether the path itself is of a type, and this user's.
func isOwn(path string, kind fs.FileMode) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && info.Mode().Type() == kind && int(stat.Uid) == os.Geteuid()
}
