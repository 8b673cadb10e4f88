package faults

import "context"

var stallDiskType = Type{
	Name:     "stall-disk",
	Doc:      "Holds the member's syncs until the fault ends, as a hung volume does.",
	Traits:   Traits{HangsMember: true, HoldsSyncs: true},
	Defaults: func() Settings { return &stallDisk{Files: allFiles} },
}

type stallDisk struct {
	Files  diskFiles `yaml:"files" enum:"wal,db,all" doc:"The files that it hits: the WAL, the database with its snapshots, or both."`
	Writes bool      `yaml:"writes" doc:"Holds each write call on those files too, and not only their syncs."`
}

func (*stallDisk) needs() Need { return NeedDisks }

func (s *stallDisk) rule() DiskRule {
	rule := s.Files.rule()
	rule.Stall, rule.Writes = true, s.Writes
	return rule
}

func (s *stallDisk) inject(_ context.Context, t *target, at site) (effect, error) {
	stalled, err := impair(t, at.members, s.rule())
	return stalled.effect(func(_ int, tally DiskTally) (string, error) {
		return "held " + countOf(tally.Hit-tally.Writes, "sync") + heldWrites(tally), nil
	}), err
}
