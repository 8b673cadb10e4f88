package results_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// soakSecond is one second of a soak. A case changes it from health. The member is m0.
type soakSecond struct {
	at time.Duration
	// live is in MiB, and gogc the share by which garbage may exceed it.
	live, gogc, keys float64
	// entries and snapshots are those of this second.
	entries                  uint64
	snapshots, snapshotsSent float64
	restarts, faulted        bool
	latency, fsync           time.Duration
	// others is the share of the CPUs that other programs take.
	others float64
}

const soakLength = 5 * time.Minute

// progress runs from 0 to 1.
func (now *soakSecond) progress() float64 { return now.at.Seconds() / soakLength.Seconds() }

// soak has a fault in 3 s of every 20, and a member that makes about 20 MiB of garbage a second.
func soak(length time.Duration, change func(*soakSecond)) *run {
	r := newRun(length)
	r.cluster.Compaction, r.cluster.Members = 7*s, r.cluster.Members[:1]
	r.header.Workloads[0].Growth, r.header.Workloads[0].TTL = new(0.0), 10*s
	random := rand.New(rand.NewPCG(1, 2))
	var garbage, allocated, goal, lastGC, started, snapshots, sent float64
	var applied uint64
	host, syncs := history.Host{CPUs: 2}, fakeHistogram()
	for at := time.Duration(0); at < length; at += s {
		now := soakSecond{at: at, live: 50, gogc: 1, keys: 1000, entries: 500, latency: 2 * ms, fsync: ms / 2}
		if now.faulted = at%(20*s) >= 10*s && at%(20*s) < 13*s; at%(20*s) == 10*s {
			r.fault("hiccup", int(at/(20*s)), at, at+3*s, "m1")
		}
		change(&now)
		made := 15 + 10*random.Float64()
		if garbage += made; garbage > now.live*now.gogc {
			garbage, lastGC = min(made, now.live*now.gogc)*random.Float64(), at.Seconds()
			goal = now.live * (1 + now.gogc)
		}
		allocated += made
		if now.restarts {
			started = at.Seconds()
		}
		applied += now.entries
		snapshots += now.snapshots
		sent += now.snapshotsSent
		syncs = observe(syncs, now.fsync)
		r.status(at, "m0", history.Status{Leader: "m0", Term: 2, Applied: applied})
		r.scrape(at, "m0", history.Metrics{
			Heap: new((now.live + garbage) * mib), LastGC: new(lastGC), Keys: &now.keys, ProcessStart: new(started),
			HeapGoal: new(goal * mib), Allocated: new(allocated * mib),
			Snapshots: new(snapshots), SnapshotsSent: new(sent), WALFsync: syncs,
		})
		r.op(at, now.latency+time.Duration(random.Int64N(int64(ms/2))), history.Completed)
		host.Own += s / 2
		host.Idle += 3*s/2 - time.Duration(2*now.others*float64(s))
		r.add(&history.Usage{Time: origin + at, Host: new(host), Scheduling: &history.Scheduling{}})
	}
	return r
}

func leaking(now *soakSecond) { now.live += 30 * now.progress() }

func drifting(now *soakSecond) { now.latency += time.Duration(6 * now.progress() * float64(ms)) }

type soakCase struct {
	change func(*soakSecond)
	plan   func(*run)
	length time.Duration
	want   results.Verdict
	says   string
}

func (c soakCase) check(t *testing.T, finding, figure string) {
	t.Helper()
	if c.change == nil {
		c.change = func(*soakSecond) {}
	}
	if c.length == 0 {
		c.length = soakLength
	}
	r := soak(c.length, c.change)
	r.expect(expectation{Metric: "finding." + finding, Max: new(0.0)})
	if c.plan != nil {
		c.plan(r)
	}
	result := r.evaluate(t)
	e := result.Expectations[0]
	if e.Verdict != c.want {
		t.Errorf("%s: %s, want %s", e.Verdict, e.Summary, c.want)
	}
	if _, measured := result.Metrics[figure]; measured == (c.want == results.NotJudged) {
		t.Errorf("%s is measured: %v", figure, measured)
	}
	for _, f := range result.Findings {
		if string(f.ID) == finding {
			e.Summary += f.Evidence
		}
	}
	wantText(t, e.Summary, c.says)
}

func TestHeapLeak(t *testing.T) {
	const held, broken, open = results.Held, results.Broken, results.NotJudged
	old := func(r *run) { r.cluster.Version = "3.5.17" }
	for name, c := range map[string]soakCase{
		"level":  {want: held},
		"a leak": {change: leaking, want: broken, says: "The live heap of m0 went from"},
		"a leak that starts late": {change: func(now *soakSecond) {
			now.live += 40 * max(now.progress()-2.5, 0)
		}, length: 4 * soakLength, want: broken},
		"a slow leak in a long run": {change: func(now *soakSecond) {
			now.live += 10 * now.at.Hours()
		}, length: 130 * time.Minute, want: broken},
		"a leak at each fault": {change: func(now *soakSecond) {
			now.live += 2 * float64(now.at/(20*s))
		}, want: broken},
		"a leak under GOMEMLIMIT": {change: func(now *soakSecond) {
			now.live += 100 * now.progress()
			now.gogc = 160/now.live - 1
		}, want: broken},
		"a long sawtooth": {change: func(now *soakSecond) {
			now.gogc = 4
		}, length: 20 * time.Minute, want: held},
		"no collection": {change: func(now *soakSecond) {
			now.gogc = 1e6
		}, want: open, says: "too few garbage collections"},
		"growth until the first events expire": {change: func(now *soakSecond) {
			now.live += min(now.at, 2*time.Minute).Seconds()
		}, plan: func(r *run) { r.header.Workloads[0].TTL = 2 * time.Minute }, length: 10 * time.Minute, want: held},
		"growth until the raft log is full": {change: func(now *soakSecond) {
			now.entries = 50
			now.live = 10 + min(now.at, 100*s).Seconds()/2
		}, want: held},
		"a log that grows until a snapshot": {change: leaking, plan: old, want: open, says: "snapshot-count"},
		"a leak beside snapshots": {change: func(now *soakSecond) {
			leaking(now)
			now.snapshots = 1
		}, plan: old, want: broken},
		"a log that is kept for a follower": {change: func(now *soakSecond) {
			if now.at == soakLength-30*s {
				now.snapshotsSent = 1
			}
			now.live += 2 * max(now.at-soakLength+30*s, 0).Seconds()
		}, want: held},
		"bursts in the faults": {change: func(now *soakSecond) {
			if now.faulted {
				now.live += 500 * now.progress()
			}
		}, want: held},
		"one step": {change: func(now *soakSecond) {
			now.live += 30 * *oneIf(now.progress() > 0.5)
		}, want: open, says: "not steadily"},
		"data that grows": {change: func(now *soakSecond) {
			leaking(now)
			now.keys += 500 * now.progress()
		}, want: open, says: "so did its data"},
		"a leak that restarts hide": {change: func(now *soakSecond) {
			now.restarts = now.at%(100*s) == 0
			now.live += (now.at % (100 * s)).Seconds() / 20
		}, want: open, says: "spare one"},
		"a leak until a late restart": {change: func(now *soakSecond) {
			if now.restarts = now.at == 4*time.Minute; now.at < 4*time.Minute {
				now.live += 50 * now.progress()
			}
		}, want: broken},
		"too short":     {length: 100 * s, want: open, says: "begins at 25s, and all workloads must go on for 1m20s more"},
		"a ramp":        {plan: func(r *run) { r.header.Workloads[0].Growth = nil }, want: open, says: "changes over time"},
		"no compaction": {plan: func(r *run) { r.cluster.Compaction = 0 }, want: open, says: "does not compact"},
		"a member that was never read": {plan: func(r *run) {
			r.cluster.Members = append(r.cluster.Members, history.Member{Name: "m2", ID: 3})
			for at := time.Duration(0); at < soakLength; at += s / 2 {
				r.status(at, "m2", history.Status{Leader: "m0", Term: 2})
			}
		}, want: open, says: "/metrics of m2"},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, "heap-leak", "heap.growth") })
	}
}

func TestLatencyDrift(t *testing.T) {
	const held, broken, open = results.Held, results.Broken, results.NotJudged
	for name, c := range map[string]soakCase{
		"level":   {want: held},
		"a drift": {change: drifting, want: broken, says: "the median latency went from"},
		"a slow drift in a long run": {change: func(now *soakSecond) {
			now.latency += now.at / (time.Hour / (2 * ms))
		}, length: 130 * time.Minute, want: broken},
		"faults that get worse": {change: func(now *soakSecond) {
			if now.faulted {
				now.latency += now.at / 1000
			}
		}, want: held},
		"one step": {change: func(now *soakSecond) {
			now.latency += time.Duration(int(now.at/(200*s))) * 5 * ms
		}, want: open, says: "not steadily"},
		"one step, on a host that was busy": {change: func(now *soakSecond) {
			now.latency += time.Duration(int(now.at/(200*s))) * 5 * ms
			now.others = 0.7 * *oneIf(now.at > 100*s && now.at < 120*s)
		}, want: open, says: "contended for the CPUs; use a quiet machine"},
		"a host that gets busier": {change: func(now *soakSecond) {
			drifting(now)
			now.others = now.progress() / 2
		}, want: open, says: "other work took more"},
		"a host that falls quiet": {change: func(now *soakSecond) {
			now.others = *oneIf(now.at < 280*s) / 2
		}, want: open, says: "may hide"},
		"a host that is always busy": {change: func(now *soakSecond) {
			now.others = 0.7
			now.latency += 100 * ms
			drifting(now)
		}, want: open, says: "may hide"},
		"a disk that gets slower": {change: func(now *soakSecond) {
			drifting(now)
			now.fsync = now.latency / 3
		}, want: open, says: "the disk got slower"},
		"a fault without end": {plan: func(r *run) { r.fault("slow", 0, s, soakLength, "m0") }, want: open, says: "between the faults"},
		"too short":           {length: time.Minute, want: open, says: "raise duration"},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, "latency-drift", "latency.drift") })
	}
}

func TestTheTraceHasTheHeap(t *testing.T) {
	goals := soak(soakLength, leaking).evaluate(t).Trace().Members[0].HeapGoal
	if len(goals) < 10 || goals[len(goals)-1].Value <= goals[0].Value {
		t.Errorf("got %v", goals)
	}
}

// So no result that was stored without them gains a finding, or a doubt.
func TestLeaksAndDriftAreJudgedOnlyIfExpected(t *testing.T) {
	r := soak(soakLength, func(now *soakSecond) { leaking(now); drifting(now) })
	result := r.evaluate(t)
	wantAbsent(t, result.Metrics, "finding.heap-leak", "finding.latency-drift", "heap.growth", "latency.drift")
	for _, id := range unjudged(result) {
		if id == "heap-leak" || id == "latency-drift" {
			t.Errorf("%s is listed as not judged", id)
		}
	}
	r.expect(expectation{Metric: "heap.growth", Member: "m0", Max: new(15.0 * mib)})
	r.expect(expectation{Metric: "latency.drift", Max: new(0.004)})
	for _, e := range r.evaluate(t).Expectations {
		if e.Verdict != results.Broken || *e.Value > 2**e.Max {
			t.Errorf("%s: %s", e.Verdict, e.Summary)
		}
	}
}
