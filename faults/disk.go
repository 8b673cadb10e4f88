package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// diskTypes lists the faults of disks.
var diskTypes = []Type{slowDiskType, stallDiskType, diskErrorType, diskFullType, powerLossType}

// DiskRules gives the rules that the faults will apply, so that a cluster can prepare for no more.
func (specs Specs) DiskRules() (rules []DiskRule) {
	for _, spec := range specs {
		if s, has := spec.settings().(interface{ rule() DiskRule }); has {
			rules = append(rules, s.rule())
		}
	}
	return rules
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
func heldWrites(t DiskTally) string {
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
