package faults

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// logged is a world with a raft log.
type logged struct {
	world
	// snapshots is set if a member that comes back is sent one, and keeps if m0 keeps its log.
	snapshots, keeps bool
	heard            func(control.LogEvent, string)
	heir             string
}

func (l *logged) Follow(heard func(control.LogEvent, string)) (func(), error) {
	l.heard = heard
	return func() {}, nil
}

func (*logged) Reach() int   { return 100 }
func (*logged) Death() error { return nil }

func (l *logged) Fill(_ context.Context, _ string, entries int) (int, error) {
	if l.keeps {
		l.heard(control.LogKept, "m0")
	}
	return entries, nil
}

func (l *logged) MoveLeader(_ context.Context, _, to string) (string, error) {
	l.heir = to
	return "", nil
}

func (l *logged) AwaitServing(_ context.Context, member string) error {
	if l.snapshots {
		l.heard(control.RaftSnapshot, member)
	}
	return nil
}

func playOn(t *testing.T, cluster control.Cluster, w *world, specs ...Spec) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w.began, w.states, w.silenced, w.promises = time.Now(), map[string]inject.State{}, map[string]int{}, map[string][]string{}
		ctx, cancel := context.WithTimeout(t.Context(), 10*second)
		defer cancel()
		if err := Run(ctx, cluster, specs, Plan{Env: envOf(3)}, w); err != nil {
			t.Error(err)
		}
	})
}

func TestLeaveBehindNeedsASnapshot(t *testing.T) {
	for _, test := range []struct {
		cluster    *logged
		want, heir string
	}{
		{&logged{snapshots: true}, "confirmed: sent a snapshot after 800 entries", ""},
		{&logged{snapshots: true, keeps: true}, "confirmed: sent a snapshot", "m2"},
		{&logged{}, "failed: took no effect: it caught up without a snapshot", ""},
	} {
		l := test.cluster
		playOn(t, l, &l.world, Spec{Type: "leave-behind", Member: inject.Selector{"m1"}, Settings: &leaveBehind{By: byPause}})
		got := string(l.records[1].Stage) + ": " + l.records[1].Detail
		if !strings.HasPrefix(got, test.want) || l.heir != test.heir || l.states["m1"] != inject.Running {
			t.Errorf("got %q with the heir %q after %q, want %q", got, l.heir, l.actions, test.want)
		}
	}
}

// stubborn is a world whose leader hands over only from 2s on.
type stubborn struct{ world }

func (s *stubborn) MoveLeader(context.Context, string, string) (string, error) {
	if s.Now() < 2*second {
		return "", errors.New("not now")
	}
	return "moved", nil
}

func TestOperationIsTriedAgainOnlyBesideAnotherFault(t *testing.T) {
	move := Spec{Type: "move-leader", At: second}
	var alone, beside stubborn
	playOn(t, &alone, &alone.world, move)
	playOn(t, &beside, &beside.world, move, Spec{Type: "pause", Member: inject.Selector{"m1"}, For: 2 * second})
	if !strings.Contains(alone.stages(), "1s failed") || strings.Contains(beside.stages(), "failed") {
		t.Errorf("alone: %s; beside a pause: %s", alone.stages(), beside.stages())
	}
}

func TestDiskRoundStaysForItsEvidence(t *testing.T) {
	for syncsAt, want := range map[time.Duration]string{3 * second: "3s confirmed, 3s undoing", 9 * second: "6s failed"} {
		d := &drives{world: &world{}, tally: func(now time.Duration) control.DiskTally {
			if now < syncsAt {
				return control.DiskTally{}
			}
			return control.DiskTally{Syncs: 1, Hit: 1}
		}}
		playOn(t, d, d.world, Spec{Type: "stall-disk", For: second})
		if !strings.Contains(d.stages(), want) {
			t.Errorf("the stages are %s, want %s", d.stages(), want)
		}
	}
}
