package faults

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// fakeRaftLog is a fakeCluster with a raft log.
type fakeRaftLog struct {
	fakeCluster
	// snapshots is set if a member that comes back is sent one, and keeps if m0 keeps its log.
	snapshots, keeps bool
	heard            func(control.LogEvent, string)
	successor        string
}

func (l *fakeRaftLog) Follow(heard func(control.LogEvent, string)) (func(), error) {
	l.heard = heard
	return func() {}, nil
}

func (*fakeRaftLog) Reach() int   { return 100 }
func (*fakeRaftLog) Death() error { return nil }

func (l *fakeRaftLog) Fill(_ context.Context, _ string, entries int) (int, error) {
	if l.keeps {
		l.heard(control.LogKept, "m0")
	}
	return entries, nil
}

func (l *fakeRaftLog) MoveLeader(_ context.Context, _, to string) (string, error) {
	l.successor = to
	return "", nil
}

func (l *fakeRaftLog) AwaitServing(_ context.Context, member string) error {
	if l.snapshots {
		l.heard(control.RaftSnapshot, member)
	}
	return nil
}

func TestLeaveBehindNeedsASnapshot(t *testing.T) {
	for _, test := range []struct {
		cluster         *fakeRaftLog
		want, successor string
	}{
		{&fakeRaftLog{snapshots: true}, "confirmed: sent a snapshot after 800 entries", ""},
		{&fakeRaftLog{snapshots: true, keeps: true}, "confirmed: sent a snapshot", "m2"},
		{&fakeRaftLog{}, "failed: took no effect: it caught up without a snapshot", ""},
	} {
		l := test.cluster
		playOn(t, l, &l.fakeCluster, Spec{Type: "leave-behind", Member: inject.Selector{"m1"}, Settings: &leaveBehind{By: byPause}})
		got := string(l.records[1].Stage) + ": " + l.records[1].Detail
		if !strings.HasPrefix(got, test.want) || l.successor != test.successor || l.states["m1"] != inject.Running {
			t.Errorf("got %q with the successor %q after %q, want %q", got, l.successor, l.actions, test.want)
		}
	}
}

// slowHandover is a fakeCluster whose leader hands over only from 2s on.
type slowHandover struct{ fakeCluster }

func (s *slowHandover) MoveLeader(context.Context, string, string) (string, error) {
	if s.Now() < 2*second {
		return "", errors.New("not now")
	}
	return "moved", nil
}

func TestOperationIsTriedAgainOnlyBesideAnotherFault(t *testing.T) {
	move := Spec{Type: "move-leader", At: second}
	var alone, beside slowHandover
	playOn(t, &alone, &alone.fakeCluster, move)
	playOn(t, &beside, &beside.fakeCluster, move, Spec{Type: "pause", Member: inject.Selector{"m1"}, For: 2 * second})
	if !strings.Contains(alone.stages(), "1s failed") || strings.Contains(beside.stages(), "failed") {
		t.Errorf("alone: %s; beside a pause: %s", alone.stages(), beside.stages())
	}
}
