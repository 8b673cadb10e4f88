package results_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// planned adds a confirmed round of a type of fault, and returns the record that confirms it.
func (r *run) planned(kind string, from, to time.Duration, members ...string) *history.Fault {
	first := len(r.records)
	r.fault(kind, int(from/s), from, to, members...)
	for _, record := range r.records[first:] {
		record.(*history.Fault).Type = kind
	}
	return r.records[first+1].(*history.Fault)
}

func (r *run) event(at time.Duration, member string, change history.MemberChange) {
	r.add(&history.MemberEvent{Time: origin + at, Member: member, Change: change})
}

func (r *run) kill(from, to time.Duration, members ...string) *history.Fault {
	confirmed := r.planned("kill", from, to, members...)
	confirmed.Silenced = members
	for _, m := range members {
		r.event(from+ms, m, history.MemberStopped)
		r.event(to-ms, m, history.MemberStarted)
	}
	return confirmed
}

func (r *run) isolate(member string, from ...string) {
	confirmed := r.planned("partition", 10*s, 16*s, member)
	for _, other := range from {
		confirmed.Cuts = append(confirmed.Cuts, history.Link{From: member, To: other}, history.Link{From: other, To: member})
	}
}

func TestOnlyWhatAFaultExplainsIsItsEffect(t *testing.T) {
	type misbehaviour = func(time.Duration, *fakeMember)
	both := func(a, b misbehaviour) misbehaviour {
		return func(at time.Duration, m *fakeMember) {
			a(at, m)
			b(at, m)
		}
	}
	frozen := forATime(func(m *fakeMember) { m.frozen = true }, "m1")
	leaderless := func(names ...string) misbehaviour { return forATime(func(m *fakeMember) { m.leader = "" }, names...) }
	heldSyncs := forATime(func(m *fakeMember) {
		slowSyncs(m)
		m.held = 13 * ms
	}, "m1")
	// m2 leads from 10s on, and m1 learns of that only later.
	slowToFollow := func(until time.Duration) misbehaviour {
		return func(at time.Duration, m *fakeMember) {
			if at >= 10*s {
				m.leader, m.term = "m2", 3
			}
			if m.name == "m1" && 10*s <= at && at < until {
				m.leader = ""
			}
		}
	}
	on := func(kind string, members ...string) func(*run) {
		return func(r *run) { r.planned(kind, 10*s, 16*s, members...) }
	}
	killing := func(members ...string) func(*run) { return func(r *run) { r.kill(10*s, 16*s, members...) } }
	onSlowDisks := func(kill func(*run)) func(*run) {
		return func(r *run) {
			kill(r)
			r.planned("slow-disk", 0, fakeLength, "m0", "m1", "m2")
		}
	}
	killingOften := func(r *run) {
		for _, at := range []time.Duration{2 * s, 10 * s, 18 * s} {
			r.kill(at, at+s, "m1")
		}
	}
	restarting := func(absence time.Duration) misbehaviour {
		return func(at time.Duration, m *fakeMember) {
			if since := at - 2*s; m.name == "m1" && since >= 0 {
				lastKill := min(since.Truncate(8*s), 16*s)
				m.started += 3 + lastKill.Seconds()
				m.frozen = since-lastKill < absence
			}
		}
	}
	slowRequests := forATime(func(m *fakeMember) { m.request, m.pending = 100*ms, 80 }, "m2")
	starved := forATime(func(m *fakeMember) {
		m.ping, m.request, m.commit, m.syncs[0], m.syncs[1] = 60*ms, 70*ms, 85*ms, 85*ms, 85*ms
	}, "m1")
	earlier := func(kind, member string) func(*run) { return func(r *run) { r.planned(kind, 2*s, 4*s, member) } }
	for name, c := range map[string]struct {
		misbehave misbehaviour
		plan      func(*run)
		finding   results.FindingID
		effectOf  results.Names
	}{
		"a kill":                    {killed("m1"), killing("m1"), "member-down", "kill"},
		"a kill of another member":  {killed("m1"), killing("m2"), "member-down", ""},
		"a kill at another time":    {killed("m1"), func(r *run) { r.kill(2*s, 4*s, "m1") }, "member-down", ""},
		"a member that stayed down": {killed("m1"), func(r *run) { r.kill(10*s, 11*s, "m1") }, "member-down", ""},
		"a restart during a pause":  {killed("m1"), on("pause", "m1"), "member-down", ""},
		"a kill that was not confirmed": {killed("m1"), func(r *run) {
			r.kill(10*s, 16*s, "m1").Stage = history.FaultStarting
		}, "member-down", ""},
		"a death during a kill": {killed("m1"), func(r *run) {
			r.kill(10*s, 16*s, "m1")
			r.event(15*s, "m1", history.MemberDied)
		}, "member-down", ""},

		"a member that is left behind by a kill": {killed("m1"), func(r *run) {
			r.planned("leave-behind", 10*s, 16*s, "m1")
			r.event(10*s+ms, "m1", history.MemberStopped)
		}, "member-down", "leave-behind"},
		"many kills":                    {restarting(2 * s), killingOften, "crash-loop", "kill"},
		"many kills, and slow starts":   {restarting(6 * s), killingOften, "crash-loop", "kill"},
		"the slow starts of many kills": {restarting(6 * s), killingOften, "member-down", ""},
		"many kills, and a freeze": {both(restarting(2*s), func(at time.Duration, m *fakeMember) {
			m.frozen = m.name == "m1" && 26*s <= at && at < 28*s
		}), killingOften, "crash-loop", "kill"},
		"a kill on slow disks": {killed("m1"), onSlowDisks(killing("m1")), "member-down", "kill"},
		"a member that stayed down on slow disks": {
			killed("m1"), onSlowDisks(func(r *run) { r.kill(10*s, 11*s, "m1") }), "member-down", "",
		},
		"two short kills on slow disks, and no quorum for long": {
			killed("m1", "m2"), onSlowDisks(func(r *run) { r.kill(2*s, 3*s, "m1", "m2") }), "quorum-lost", "",
		},

		"a slowed link":                     {slowRequests, on("slow-network", "m2"), "slow-network", "slow-network"},
		"a slowed link of another follower": {slowRequests, on("slow-network", "m1"), "slow-network", ""},
		"a link that was slowed earlier":    {slowRequests, earlier("slow-network", "m2"), "slow-network", ""},
		"a slow link during a CPU limit":    {slowRequests, on("slow-cpu", "m2"), "slow-network", ""},

		"a CPU limit":                   {starved, on("slow-cpu", "m1"), "cpu-starved", "slow-cpu"},
		"a CPU limit on another member": {starved, on("slow-cpu", "m2"), "cpu-starved", ""},
		"a CPU limit at another time":   {starved, earlier("slow-cpu", "m1"), "cpu-starved", ""},
		"no CPU during a slowed link":   {starved, on("slow-network", "m1"), "cpu-starved", ""},

		"a pause":                      {frozen, on("pause", "m1"), "member-unresponsive", "pause"},
		"a freeze during a compaction": {frozen, on("compact", "m1"), "member-unresponsive", ""},
		"a fault of a later release":   {frozen, on("unknown", "m1"), "member-unresponsive", ""},

		"a kill of the majority":        {killed("m1", "m2"), killing("m1", "m2"), "quorum-lost", "kill"},
		"a kill of one, and two gone":   {killed("m1", "m2"), killing("m1"), "quorum-lost", ""},
		"a majority that elects nobody": {both(killed("m0"), leaderless()), killing("m0"), "quorum-lost", ""},
		"two faults that take the majority": {both(frozen, killed("m2")), func(r *run) {
			killing("m2")(r)
			on("pause", "m1")(r)
		}, "quorum-lost", results.NamesOf("kill", "pause")},

		"a partition":            {leaderless("m1"), func(r *run) { r.isolate("m1", "m0", "m2") }, "member-cut-off", "partition"},
		"a partition of another": {leaderless("m1"), func(r *run) { r.isolate("m2", "m0", "m1") }, "member-cut-off", ""},

		"a follower in the election after a kill":  {both(killed("m0"), slowToFollow(12*s)), killing("m0"), "member-cut-off", "kill"},
		"a follower that finds no leader after it": {both(killed("m0"), slowToFollow(20*s)), killing("m0"), "member-cut-off", ""},

		"a slowed disk":                 {heldSyncs, on("slow-disk", "m1"), "slow-disk", "slow-disk"},
		"a disk that is slow by itself": {forATime(slowSyncs, "m1"), on("slow-disk", "m1"), "slow-disk", ""},
		"a second slow disk":            {both(heldSyncs, forATime(slowSyncs, "m2")), on("slow-disk", "m1"), "slow-disk", ""},
		"a disk that is slow later too": {both(heldSyncs, func(at time.Duration, m *fakeMember) {
			if m.name == "m1" && at > 24*s {
				slowSyncs(m)
			}
		}), on("slow-disk", "m1"), "slow-disk", ""},

		"three transfers of the leadership": {rotate, func(r *run) {
			for _, at := range []time.Duration{11 * s, 13 * s, 15 * s} {
				r.planned("move-leader", at-10*ms, at, "m1")
			}
		}, "leader-unstable", "move-leader"},
		"one transfer, and three changes": {rotate, func(r *run) {
			r.planned("move-leader", 11*s-10*ms, 11*s, "m1")
		}, "leader-unstable", ""},
		"a full database during a fault": {fillUp, on("slow-disk", "m0", "m1", "m2"), "quota-exceeded", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := fakeCluster(c.misbehave)
			c.plan(r)
			result := r.evaluate(t)
			isIt := func(f results.Finding) bool { return f.ID == c.finding }
			i := slices.IndexFunc(result.Findings, isIt)
			if i < 0 || result.Findings[i].EffectOf != c.effectOf {
				t.Fatalf("want %s as the effect of %q, got %+v", c.finding, c.effectOf, result.Findings)
			}
			explained := c.effectOf != ""
			if slices.ContainsFunc(result.Effects(result.Faults[0]), isIt) != explained ||
				slices.ContainsFunc(result.Unexplained(), isIt) == explained {
				t.Error("it is listed on the wrong side")
			}
			var saved strings.Builder
			if err := result.WriteJSON(&saved); err != nil || !strings.Contains(saved.String(), result.Findings[i].Remedy) {
				t.Errorf("the JSON lacks its remedy (%v)", err)
			}
		})
	}
}
