package results_test

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestLivesOfMembers(t *testing.T) {
	r := newRun(10 * time.Second)
	event := func(at time.Duration, member string, change history.MemberChange) {
		r.add(&history.MemberEvent{Time: origin + at, Member: member, Change: change})
	}
	for _, member := range []string{"m0", "m1", "m2"} {
		event(-ms, member, history.MemberStarted)
	}
	// m1 has crashed since it last answered, m2 is silent, m3 joins, and m4 is still a learner.
	event(2*time.Second, "m1", history.MemberCrashed)
	event(3*time.Second, "m1", history.MemberStarted)
	r.status(9*time.Second, "m1", history.Status{})
	event(9500*ms, "m1", history.MemberCrashed)
	r.status(2*time.Second, "m2", history.Status{})
	event(4*time.Second, "m3", history.MemberStarted)
	event(5*time.Second, "m4", history.MemberStarted)
	r.add(&history.Membership{Time: origin + 5*time.Second, Members: append(r.cluster.Members[:3:3],
		history.Member{Name: "m3", ID: 4}, history.Member{Name: "m4", ID: 5, Learner: true})})
	r.add(&history.Membership{Time: origin + 6*time.Second, Changing: true})
	r.status(9900*ms, "m0", history.Status{})
	r.status(9900*ms, "m3", history.Status{})
	r.fault("early", 0, time.Second, 2500*ms, "m1")

	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"restarts": 3, "crashes": 2, "members-down.end": 2, "voters.end": 4})
	want(t, result.Faults[0].Metrics, results.Metrics{"restarts": 0, "crashes": 1, "voters.end": 3})
	if members := result.Cluster.Members; len(members) != 5 {
		t.Fatalf("got the members %+v, want five", members)
	}
	want(t, result.Cluster.Members[0].Metrics, results.Metrics{"restarts": 0, "crashes": 0, "members-down.end": 0})
}

func TestLivesOfOtherPeoplesMembersAreUnknown(t *testing.T) {
	r := newRun(10 * time.Second)
	r.status(time.Second, "m0", history.Status{})
	wantAbsent(t, r.evaluate(t).Metrics, "restarts", "crashes", "members-down.end", "voters.end")
}
