package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"
)

// diskTypes lists the faults of disks.
var diskTypes = []Type{slowDiskType, stallDiskType, diskErrorType, diskFullType, powerLossType}

// Disks is offered by a Cluster that stands between its members and their disks.
type Disks interface {
	// Impair applies a rule to a member's disk, through restarts too, until it is
	// lifted. A call passes each of the rules on its member in turn.
	Impair(member string, rule DiskRule) (Impairment, error)
	// DropUnsynced takes back what a member that does not run wrote and did not
	// sync, and returns the number of bytes.
	DropUnsynced(member string) (int64, error)
}

// DiskRule says what happens to a member's calls on some of its files. A zero
// field has no effect.
type DiskRule struct {
	// WAL and DB select the files. DB takes in the snapshots.
	WAL, DB bool
	// Each sync waits for Latency, give or take up to Jitter.
	Latency, Jitter time.Duration
	// Bandwidth, in bytes a second, and IOPS limit what the syncs flush.
	Bandwidth, IOPS float64
	// Stall holds each sync until the rule is lifted.
	Stall bool
	// Writes has Latency, Jitter and Stall hold each write call too.
	Writes bool
	// Errno fails each sync. ENOSPC fails the database's writes too.
	Errno syscall.Errno
}

// Impairment is one rule in force on one member.
type Impairment interface {
	// Tally says what the rule has done so far.
	Tally() DiskTally
	// Lift ends it, and starts the member again if it died of failed calls and
	// nothing else keeps it down. It is called once.
	Lift() error
}

// DiskTally is what a rule has done.
type DiskTally struct {
	// Syncs counts the syncs that met the rule, and Hit the calls that it held or failed.
	Syncs, Hit int
	// Writes counts the write calls among those that it held.
	Writes int
	// Bytes and Operations are what those syncs flushed, if the rule has a limit.
	Bytes, Operations int64
	// Held adds up the holds that are over, and Longest is one of them.
	Held, Longest time.Duration
	// WALHeld is the part of Held that was spent on syncs of the WAL.
	WALHeld time.Duration
}

// DiskPlan gives the rules that the faults will apply, and says whether any of
// them will call DropUnsynced, so that a cluster can prepare for no more.
func DiskPlan(specs []Spec) (rules []DiskRule, dropsUnsynced bool) {
	for _, spec := range specs {
		if s, has := spec.settings().(interface{ rule() DiskRule }); has {
			rules = append(rules, s.rule())
		}
		if _, is := spec.settings().(*powerLoss); is {
			dropsUnsynced = true
		}
	}
	return rules, dropsUnsynced
}

// diskFiles is the setting files.
type diskFiles string

const (
	walFiles diskFiles = "wal"
	dbFiles  diskFiles = "db"
	allFiles diskFiles = "all"
)

func (f diskFiles) rule() DiskRule {
	return DiskRule{WAL: f != dbFiles, DB: f != walFiles}
}

const syncsNeed = "to sync, a member must run, be sent writes, and not have unsafe-no-fsync"

var errNoDisks = errors.New("this cluster's disks are out of reach")

// impaired is one rule on each member of a round.
type impaired struct {
	members []string
	each    []Impairment
}

// impair returns what it has done even with an error, to be lifted.
func impair(t *target, members []string, rule DiskRule) (*impaired, error) {
	done := &impaired{}
	disks, ok := t.cluster.(Disks)
	if !ok {
		return done, errNoDisks
	}
	for _, member := range members {
		one, err := disks.Impair(member, rule)
		if err != nil {
			return done, fmt.Errorf("%s: %w", member, err)
		}
		done.members, done.each = append(done.members, member), append(done.each, one)
	}
	return done, nil
}

func (d *impaired) lift(context.Context) error {
	return together(d.members, func(i int, _ string) error { return d.each[i].Lift() })
}

// effect is confirmed once the rule has met a sync or hit a call on every member,
// and describe accepts each tally.
func (d *impaired) effect(describe func(i int, tally DiskTally) (string, error)) effect {
	look := func() (string, error) {
		var evidence []string
		for i, member := range d.members {
			tally := d.each[i].Tally()
			if tally.Syncs == 0 && tally.Hit == 0 {
				return "", fmt.Errorf("%s synced none of those files; %s", member, syncsNeed)
			}
			seen, err := describe(i, tally)
			if err != nil {
				return "", fmt.Errorf("%s %w", member, err)
			}
			evidence = append(evidence, member+": "+seen)
		}
		return strings.Join(evidence, "; "), nil
	}
	return effect{bite: awaiting(look), lingers: true, totals: look, undo: d.lift}
}

// heldWrites is the end of a sentence of evidence, which may be empty.
func (t DiskTally) heldWrites() string {
	if t.Writes == 0 {
		return ""
	}
	return " and " + countOf(t.Writes, "write")
}

func countOf[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
