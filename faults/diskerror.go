package faults

import (
	"context"
	"fmt"
	"syscall"

	"github.com/etcdbench/etcdbench/internal/control"
)

var diskErrorType = Type{
	Name:     "disk-error",
	Doc:      "Fails the member's syncs with EIO. etcd exits on that, and is started again afterwards.",
	Defaults: func() Settings { return &diskError{Files: allFiles} },
}

type diskError struct {
	Files diskFiles `yaml:"files" enum:"wal,db,all" doc:"The files that it hits: the WAL, the database with its snapshots, or both."`
}

func (*diskError) needs() Need { return NeedDisks | control.CanFailDisks }

func (s *diskError) rule() DiskRule { return s.Files.failing(syscall.EIO) }

func (s *diskError) inject(_ context.Context, t *target, at site) (effect, error) {
	return failCalls(t, at.members, s.rule())
}

var diskFullType = Type{
	Name:     "disk-full",
	Doc:      "Fails the member's syncs and database writes with ENOSPC. etcd exits on that, and is started again afterwards.",
	Defaults: func() Settings { return &diskFull{Files: allFiles} },
}

type diskFull diskError

func (*diskFull) needs() Need { return NeedDisks | control.CanFailDisks }

func (s *diskFull) rule() DiskRule { return s.Files.failing(syscall.ENOSPC) }

func (s *diskFull) inject(_ context.Context, t *target, at site) (effect, error) {
	return failCalls(t, at.members, s.rule())
}

func (f diskFiles) failing(errno syscall.Errno) DiskRule {
	rule := f.rule()
	rule.Errno = errno
	return rule
}

// failCalls takes one member's failed call for enough. Once that member has
// exited, the others may have no majority left, and so nothing to write.
func failCalls(t *target, members []string, rule DiskRule) (effect, error) {
	failing, err := impair(t, members, rule)
	look := func() (evidence string, err error) {
		for i, member := range failing.members {
			if hit := failing.each[i].Tally().Hit; hit > 0 {
				evidence += fmt.Sprintf("; %s: failed %s with %q", member, countOf(hit, "call"), rule.Errno.Error())
			}
		}
		if evidence == "" {
			return "", fmt.Errorf("no member synced any of those files; %s", syncsNeed)
		}
		return evidence[len("; "):], nil
	}
	return effect{bite: awaiting(look), totals: look, undo: failing.lift}, err
}
