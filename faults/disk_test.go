package faults

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// fakeDisks is a fakeCluster whose disks all report one tally, and whose members all give
// one histogram. Both are functions of the time.
type fakeDisks struct {
	*fakeCluster
	tally   func(time.Duration) control.DiskTally
	timed   func(time.Duration) time.Duration
	dropErr error

	rulesMu sync.Mutex
	rules   int
}

func (d *fakeDisks) count(change int) {
	d.rulesMu.Lock()
	defer d.rulesMu.Unlock()
	d.rules += change
}

func (d *fakeDisks) ApplyDiskRule(string, control.DiskRule) (control.ActiveDiskRule, error) {
	d.count(1)
	return d, nil
}
func (d *fakeDisks) Lift() error              { d.count(-1); return nil }
func (d *fakeDisks) Tally() control.DiskTally { return d.tally(d.Now()) }

func (d *fakeDisks) DropUnsynced(member string) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.states[member] != inject.Killed {
		return 0, errors.New("it runs")
	}
	return 4096, d.dropErr
}

func (d *fakeDisks) Metrics(context.Context, string) (*history.Metrics, error) {
	if d.timed == nil {
		return nil, errors.New("no answer")
	}
	now := d.Now()
	return &history.Metrics{ProcessStart: new(1.0), WALFsync: &history.Histogram{Count: uint64(now.Milliseconds() / 50), Sum: d.timed(now).Seconds()}}, nil
}

func TestDiskRoundsNeedEvidence(t *testing.T) {
	const ms = time.Millisecond
	nothing := func(time.Duration) control.DiskTally { return control.DiskTally{} }
	unheld := func(time.Duration) control.DiskTally { return control.DiskTally{Syncs: 9, Bytes: 8192, Operations: 2} }
	held := func(now time.Duration) control.DiskTally {
		return control.DiskTally{Syncs: 9, Hit: 9, Held: now / 2, WALHeld: now / 2, Longest: 25 * ms}
	}
	for name, c := range map[string]struct {
		settings Settings
		disks    *fakeDisks
		failed   bool
		detail   string
	}{
		"slow":            {&slowDisk{Latency: 20 * time.Millisecond}, &fakeDisks{tally: held, timed: func(now time.Duration) time.Duration { return now * 6 / 10 }}, false, "its WAL syncs at 30ms each"},
		"slow but silent": {&slowDisk{Latency: 20 * time.Millisecond}, &fakeDisks{tally: held}, false, "held 9 of 9 syncs"},
		"slow unseen":     {&slowDisk{Latency: 20 * time.Millisecond}, &fakeDisks{tally: held, timed: func(now time.Duration) time.Duration { return now / 10 }}, true, "its own histogram shows only"},
		"slow and idle":   {&slowDisk{Latency: 20 * time.Millisecond}, &fakeDisks{tally: nothing}, true, "synced none"},
		"within a limit":  {&slowDisk{IOPS: 3000}, &fakeDisks{tally: unheld}, true, "never reached the limit"},
		"stalled":         {&stallDisk{}, &fakeDisks{tally: held}, false, "held 9 syncs"},
		"stalled idle":    {&stallDisk{}, &fakeDisks{tally: nothing}, true, "synced none"},
		"broken":          {&diskError{}, &fakeDisks{tally: held}, false, "input/output error"},
		"full":            {&diskFull{}, &fakeDisks{tally: held}, false, "no space left"},
		"full and idle":   {&diskFull{}, &fakeDisks{tally: nothing}, true, "no member synced"},
		"unpowered":       {&powerLoss{}, &fakeDisks{}, false, "m0: discarded 4,096 unsynced bytes"},
		"only killed":     {&powerLoss{}, &fakeDisks{dropErr: errors.New("lost track")}, true, "lost track"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := c.disks
				d.fakeCluster = &fakeCluster{began: time.Now(), states: map[string]inject.State{}, silenced: map[string]int{}, promises: map[string][]string{}}
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				plan := Plan{Env: Env{Duration: 5 * time.Second, Members: []string{"m0", "m1", "m2"}}}
				if err := Run(ctx, d, []Spec{{Type: name, For: 2 * time.Second, Settings: c.settings}}, plan, d); err != nil {
					t.Fatal(err)
				}
				failed, details := false, ""
				for _, r := range d.records {
					failed, details = failed || r.Stage == history.FaultFailed, details+r.Detail+"\n"
				}
				if failed != c.failed || !strings.Contains(details, c.detail) {
					t.Errorf("failed: %v, want %v and %q in:\n%s", failed, c.failed, c.detail, details)
				}
				if d.rules != 0 || d.states["m0"] != inject.Running || len(d.lies) > 0 {
					t.Errorf("%d rules are left, m0 is in state %v, and it broke %q", d.rules, d.states["m0"], d.lies)
				}
			})
		})
	}
}

func TestJitterMayNotExceedTheDisksLatency(t *testing.T) {
	var fields []string
	spec := Spec{Type: "slow-disk", Settings: &slowDisk{IOPS: 100, Jitter: time.Millisecond}}
	spec.Validate(Env{Duration: time.Second, Members: []string{"m0"}}, func(field, _ string) { fields = append(fields, field) })
	if len(fields) != 1 || fields[0] != "jitter" {
		t.Errorf("it objects to %q", fields)
	}
}

func TestSlowDiskThatAddsNothingIsRefused(t *testing.T) {
	var problems []string
	Spec{Type: "slow-disk"}.Validate(envOf(3), func(_, problem string) { problems = append(problems, problem) })
	if len(problems) != 1 || !strings.Contains(problems[0], "would slow nothing") {
		t.Errorf("the problems are %q", problems)
	}
}

func TestDiskRoundStaysForItsEvidence(t *testing.T) {
	for syncsAt, want := range map[time.Duration]string{3 * second: "3s confirmed, 3s undoing", 9 * second: "6s failed"} {
		d := &fakeDisks{fakeCluster: &fakeCluster{}, tally: func(now time.Duration) control.DiskTally {
			if now < syncsAt {
				return control.DiskTally{}
			}
			return control.DiskTally{Syncs: 1, Hit: 1}
		}}
		playOn(t, d, d.fakeCluster, Spec{Type: "stall-disk", For: second})
		if !strings.Contains(d.stages(), want) {
			t.Errorf("the stages are %s, want %s", d.stages(), want)
		}
	}
}
