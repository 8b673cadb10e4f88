package results_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// fakeMember is the state of one member during one poll. A case changes it from health.
type fakeMember struct {
	name string
	// frozen gives no sample, and blocked no status.
	frozen, blocked, stuck bool
	leader                 string
	term                   uint64
	ping, request          time.Duration
	pingMeanwhile          time.Duration
	// syncs are the WAL fsyncs since the last poll, and trips the round trips to m0 to m2.
	syncs                 []time.Duration
	commit                time.Duration
	trips                 [3]time.Duration
	started               float64
	pending, slowWatchers float64
	defragmenting         float64
	size, inUse           int64
	alarm                 string
	// unscraped gives no metrics, and hung ends no commit.
	unscraped, hung bool
	stopped         bool
	// held is the part of each sync for which an imitated disk held it.
	held time.Duration
	// queued is how many of its threads wait for a CPU, and wakeup how long each does at a time.
	queued float64
	wakeup time.Duration
	// resident and heap are in MiB. sent, ranges and faults are those since the last poll.
	resident, heap, watchers float64
	sent, ranges, faults     float64
	// learners is its list of them. With unlisted it gives none.
	learners                  []history.Learner
	unlisted, sendingSnapshot bool
}

const (
	fakeLength = 30 * s
	fakePoll   = 200 * ms
	fakeQuota  = 100 << 20
	mib        = 1 << 20
)

func oneIf(holds bool) *float64 {
	if holds {
		return new(1.0)
	}
	return new(0.0)
}

// fakeHistogram has etcd's buckets for disks.
func fakeHistogram() *history.Histogram {
	h := &history.Histogram{Counts: make([]uint64, 14)}
	for i := range h.Counts {
		h.Bounds = append(h.Bounds, 0.001*float64(int(1)<<i))
	}
	return h
}

func observe(h *history.Histogram, values ...time.Duration) *history.Histogram {
	next := &history.Histogram{Bounds: h.Bounds, Counts: slices.Clone(h.Counts), Count: h.Count, Sum: h.Sum}
	for _, v := range values {
		next.Count, next.Sum = next.Count+1, next.Sum+v.Seconds()
		for i, bound := range h.Bounds {
			if v.Seconds() <= bound {
				next.Counts[i]++
			}
		}
	}
	return next
}

// fakeCluster builds a run on three members, each of which misbehave may change at each poll. It
// records no fault.
func fakeCluster(misbehave func(at time.Duration, m *fakeMember)) *run {
	r := newRun(fakeLength)
	r.header.Workloads = append(r.header.Workloads, history.Workload{Name: "flood", End: fakeLength})
	r.cluster.Quota = fakeQuota
	for i := range 3 {
		fsync, commit := fakeHistogram(), fakeHistogram()
		peers := history.Peers{{ID: 1}, {ID: 2}, {ID: 3}}
		var index uint64
		var scheduling history.Scheduling
		var held, sent, ranges, faults float64
		for at := time.Duration(0); at <= fakeLength; at += fakePoll {
			m := fakeMember{
				name: fmt.Sprint("m", i), leader: "m0", term: 2, ping: ms, request: 3 * ms, commit: 4 * ms, started: 1000,
				syncs: slices.Repeat([]time.Duration{ms}, 10), trips: [3]time.Duration{ms, ms, ms}, size: 8 << 20, inUse: 7 << 20,
				queued: 0.01, wakeup: ms / 50, resident: 100, heap: 50, watchers: 80,
			}
			if misbehave != nil {
				misbehave(at, &m)
			}
			if m.frozen {
				continue
			}
			if fsync = observe(fsync, m.syncs...); !m.hung {
				commit = observe(commit, m.commit, m.commit)
			}
			held += float64(len(m.syncs)) * m.held.Seconds()
			sent += m.sent
			ranges += m.ranges
			faults += m.faults
			waited := time.Duration(m.queued * float64(fakePoll))
			scheduling.Ran += fakePoll / 20
			scheduling.Waited += waited
			scheduling.Slices += int64(waited / m.wakeup)
			if at == 25*s {
				for j, trip := range m.trips {
					peers[j].Count, peers[j].Sum = 1, trip.Seconds()
				}
			}
			if at%s == 0 && !m.unscraped {
				r.scrape(at, m.name, history.Metrics{
					ProcessStart: &m.started, WALFsync: fsync, BackendCommit: commit, Peers: new(slices.Clone(peers)),
					ProposalsPending: &m.pending, SlowWatchers: &m.slowWatchers, Defragmenting: &m.defragmenting,
					Scheduling: new(scheduling), WALFsyncAdded: new(held), CPUSeconds: new(scheduling.Ran.Seconds()),
					Resident: new(m.resident * mib), HeapGoal: new(m.heap * mib), Watchers: &m.watchers, IsLearner: new(0.0),
					ClientBytes: new(sent), Ranges: new(ranges), MajorFaults: new(faults), SendingSnapshots: oneIf(m.sendingSnapshot),
				})
			}
			if m.blocked {
				continue
			}
			if !m.stuck && m.leader != "" {
				index = uint64(at / fakePoll)
				read := r.call(at, history.Request{Range: &history.Range{Key: "k"}})
				read.Member = m.name
				r.answer(read, m.request, history.Succeeded, history.Response{Revision: int64(index)})
			}
			status := history.Status{
				Leader: m.leader, Term: m.term, Committed: index, Applied: index, DBSize: m.size, DBInUse: m.inUse,
				Ping: m.ping, PingMeanwhile: m.pingMeanwhile, Stopped: m.stopped,
			}
			if at%s == 0 && !m.unlisted {
				status.List = &history.MemberList{Learners: m.learners}
			}
			if m.alarm != "" {
				status.Alarms = []string{m.alarm}
			}
			r.status(at, m.name, status)
		}
	}
	return r
}

// forATime changes the named members, or with none named all, from 10s to 16s.
func forATime(change func(*fakeMember), names ...string) func(time.Duration, *fakeMember) {
	return func(at time.Duration, m *fakeMember) {
		if 10*s <= at && at < 16*s && (len(names) == 0 || slices.Contains(names, m.name)) {
			change(m)
		}
	}
}

// shortSilence keeps m1 from answering for 1.2s, which one sync takes as well.
func shortSilence(pingMeanwhile time.Duration, silence func(*fakeMember)) func(time.Duration, *fakeMember) {
	return func(at time.Duration, m *fakeMember) {
		switch {
		case m.name != "m1":
		case 10400*ms < at && at < 11800*ms:
			silence(m)
		case at == 11800*ms:
			m.syncs[0], m.pingMeanwhile = 1200*ms, pingMeanwhile
		}
	}
}

func slowSyncs(m *fakeMember) { m.syncs = slices.Repeat([]time.Duration{14 * ms}, 10) }

// killed takes members away from 10s to 16s.
func killed(names ...string) func(time.Duration, *fakeMember) {
	return func(at time.Duration, m *fakeMember) {
		if slices.Contains(names, m.name) && at >= 10*s {
			m.frozen, m.started = at < 16*s, 2000
		}
	}
}

// rotate passes the leadership on at 11s, 13s and 15s.
func rotate(at time.Duration, m *fakeMember) {
	changes := min(max((at-9*s)/(2*s), 0), 3)
	m.leader, m.term = fmt.Sprint("m", int(changes%3)), 2+uint64(changes)
}

// addWrites puts 1 MiB fifty times, over some keys, beside small writes of "w".
func addWrites(r *run, keys int) {
	for i := range 50 {
		at := time.Duration(i) * 100 * ms
		for workload, put := range map[string]*history.Put{
			"flood": {Key: fmt.Sprint("report", i%keys), Value: history.Value{Size: 1 << 20}},
			"w":     {Key: fmt.Sprint("pod", i), Value: history.Value{Size: 3000}},
		} {
			call := r.call(at, history.Request{Put: put})
			call.Workload = workload
			r.answer(call, ms, history.Succeeded, history.Response{Revision: int64(i + 1)})
		}
	}
}

// addWatcher has "flood" get the event of 9s at 15s.
func addWatcher(r *run) {
	r.add(&history.WatchCall{Time: origin, Stream: 1, Workload: "flood", Slow: true, Create: &history.Watch{Key: "k"}},
		&history.WatchAnswer{Time: origin + 15*s, Stream: 1, Events: []history.Event{{KV: history.KeyValue{Key: "k", ModRevision: int64(9 * s / fakePoll)}}}})
}

func fillUp(at time.Duration, m *fakeMember) {
	if at >= 5*s {
		m.size, m.inUse, m.alarm = fakeQuota, fakeQuota, "NOSPACE"
	}
}

// ramp goes from 0 at 5s to 1 at 17s.
func ramp(at time.Duration) float64 { return min(max((at-5*s).Seconds()/12, 0), 1) }

func withLearner(_ time.Duration, m *fakeMember) {
	m.learners = []history.Learner{{ID: 4, Started: true, Member: "m3"}}
}

// learnerAt adds the statuses of m3, which applies entries at a share of the others' pace.
func learnerAt(pace float64) func(*run) {
	return func(r *run) {
		for at := time.Duration(0); at <= fakeLength; at += fakePoll {
			index := uint64(pace * float64(at/fakePoll))
			r.status(at, "m3", history.Status{Leader: "m0", Term: 2, Committed: index, Applied: index, Learner: true})
		}
	}
}

// killedTwice has m1 come back as a new process after 10s and 20s.
func killedTwice(at time.Duration, m *fakeMember) {
	if m.name == "m1" && at >= 10*s {
		m.frozen = at%(10*s) < 2*s && at < fakeLength
		m.started += float64(min(at/(10*s), 2)) * 10
	}
}

// addKills adds the events of killedTwice, with the MiB that each process had.
func addKills(r *run, heights ...int64) {
	r.add(&history.MemberEvent{Member: "m1", Change: history.MemberStarted})
	for i, height := range heights {
		at := origin + time.Duration(i+1)*10*s
		r.add(&history.MemberEvent{Time: at - ms, Member: "m1", Change: history.MemberStopped, Resident: height * mib},
			&history.MemberEvent{Time: at + s, Member: "m1", Change: history.MemberStarted})
	}
}

// addLists has "flood" list 50 MiB each second, and never get an answer.
func addLists(r *run) {
	addWrites(r, 50)
	for at := 6 * s; at < fakeLength; at += s {
		r.call(at, history.Request{Range: &history.Range{Key: "report", End: "reporu"}}).Workload = "flood"
	}
}

var findingCases = map[string]struct {
	misbehave func(time.Duration, *fakeMember)
	add       func(*run)
	// want is the ID of the only finding, its members and its workloads, and says a part of its text.
	want, says string
}{
	"healthy": {},
	"a few slow syncs": {misbehave: func(at time.Duration, m *fakeMember) {
		if m.syncs = nil; at%(5*s) == 0 {
			m.syncs = []time.Duration{ms, 90 * ms}
		}
	}},
	"a p99 in the bucket that holds the limit": {misbehave: func(_ time.Duration, m *fakeMember) { m.syncs[0] = 12 * ms }},
	"one move of the leader":                   {misbehave: func(at time.Duration, m *fakeMember) { rotate(min(at, 12*s), m) }},
	"a queue for a moment": {misbehave: func(at time.Duration, m *fakeMember) {
		if at == 5*s {
			m.pending = 900
		}
	}},
	"a busy machine":             {misbehave: forATime(func(m *fakeMember) { m.ping, m.request, m.commit = 30*ms, 60*ms, 40*ms; slowSyncs(m) })},
	"a fault that nothing shows": {add: func(r *run) { r.fault("slow-disk", 0, s, 20*s, "m1") }},
	"a harness that stood still": {misbehave: forATime(func(m *fakeMember) { m.frozen = true }), add: func(r *run) {
		r.add(&history.Usage{Time: origin + 9500*ms}, &history.Usage{Time: origin + 16*s})
	}},
	"a member that was removed": {misbehave: func(at time.Duration, m *fakeMember) { m.frozen = m.name == "m2" && at > 10*s }, add: func(r *run) {
		r.add(&history.Membership{Time: origin + 10*s, Changing: true}, &history.Membership{Time: origin + 11*s, Members: r.cluster.Members[:2]})
	}},

	"slow disk on one":  {misbehave: forATime(slowSyncs, "m1"), want: "slow-disk [m1] []", says: "8ms to 16ms"},
	"slow tail of disk": {misbehave: forATime(func(m *fakeMember) { m.syncs[0] = 40 * ms }, "m1"), want: "slow-disk [m1] []", says: "32ms to 64ms"},
	"slow commits":      {misbehave: forATime(func(m *fakeMember) { m.commit = 70 * ms }, "m2"), want: "slow-disk [m2] []", says: "commit p99"},
	"slow disk on all, with its symptoms": {misbehave: func(at time.Duration, m *fakeMember) {
		rotate(at, m)
		forATime(func(m *fakeMember) { m.syncs, m.request, m.pending = []time.Duration{300 * ms}, 900*ms, 400 })(at, m)
	}, add: addWatcher, want: "slow-disk [m0 m1 m2] []", says: "the leader changed 3 times; up to 400 proposals"},
	"slow disk on all, with a queue behind it": {
		misbehave: forATime(func(m *fakeMember) { m.syncs, m.commit, m.request = []time.Duration{100 * ms}, 200*ms, 990*ms }),
		want:      "slow-disk [m0 m1 m2] []",
	},
	"stalled disk": {misbehave: func(at time.Duration, m *fakeMember) {
		forATime(func(m *fakeMember) { m.blocked, m.syncs = true, nil }, "m1")(at, m)
		if at == 16*s && m.name == "m1" {
			m.syncs[0] = 6 * s
		}
	}, want: "slow-disk [m1] []", says: "stalled once"},
	"very slow disk, for a few syncs": {misbehave: func(at time.Duration, m *fakeMember) {
		if 10*s < at && at <= 13*s {
			if m.syncs = nil; at%(600*ms) == 0 {
				m.syncs = []time.Duration{450 * ms}
			}
		}
	}, want: "slow-disk [m0 m1 m2] []", says: "256ms to 512ms"},
	"a short spell among many quick syncs": {misbehave: func(at time.Duration, m *fakeMember) {
		if m.name == "m1" && 10500*ms < at && at < 11500*ms {
			m.syncs = []time.Duration{300 * ms}
		}
	}, want: "slow-disk [m1] []"},
	"a stalled commit": {misbehave: func(at time.Duration, m *fakeMember) {
		forATime(func(m *fakeMember) { m.blocked, m.hung = true, true }, "m1")(at, m)
		if at == 16*s && m.name == "m1" {
			m.commit = 6 * s
		}
	}, want: "slow-disk [m1] []", says: "commit stalled"},
	"a stall that ends long after the load": {misbehave: func(at time.Duration, m *fakeMember) {
		if at > 25*s {
			m.syncs = nil
		}
	}, add: func(r *run) {
		var last history.Metrics
		for _, record := range r.records {
			if sample, is := record.(*history.Sample); is && sample.Member == "m0" && sample.Metrics != nil {
				last = *sample.Metrics
			}
		}
		r.scrape(54*s, "m0", last)
		last.WALFsync = observe(last.WALFsync, 30*s)
		r.scrape(55*s, "m0", last)
	}, want: "slow-disk [m0] []", says: "over 8.192s"},
	"a leader's sync that never ends": {misbehave: func(at time.Duration, m *fakeMember) {
		if at > 20*s {
			if m.syncs, m.stuck = nil, true; m.name == "m0" {
				m.pending = at.Seconds()
			}
		}
	}, want: "slow-disk [m0] []", says: "ended no WAL fsync from 20s on"},
	"disks that hang for good": {misbehave: func(at time.Duration, m *fakeMember) {
		if at > 20*s {
			m.syncs, m.blocked, m.hung, m.pending = nil, true, true, 5
		}
	}, want: "slow-disk [m0 m1 m2] []", says: "ended no"},
	"a cluster that fell idle": {misbehave: func(at time.Duration, m *fakeMember) {
		if at > 20*s {
			m.syncs, m.stuck, m.hung = nil, true, true
		}
	}},
	"a queue on a member that is rarely scraped": {misbehave: func(at time.Duration, m *fakeMember) {
		forATime(func(m *fakeMember) { m.pending, m.unscraped = 200, at%(4*s) != 3*s }, "m0")(at, m)
	}, want: "proposals-pending [m0] []"},
	"events that come only after the load": {add: func(r *run) {
		addWatcher(r)
		r.records[len(r.records)-1].(*history.WatchAnswer).Time = origin + 40*s
	}, want: "watch-lagging [] [flood]", says: "31s"},
	"slow links": {misbehave: func(_ time.Duration, m *fakeMember) {
		if m.trips[2] = 90 * ms; m.name == "m2" {
			m.trips = [3]time.Duration{90 * ms, 90 * ms, 0}
		}
	}, want: "slow-network [m2] []", says: "90ms between m0 and m2"},
	"catching up after a cut": {misbehave: func(at time.Duration, m *fakeMember) {
		switch {
		case m.name != "m2" || at < 10*s:
		case at < 14*s:
			m.leader = ""
		case at < 19*s:
			m.request = 100 * ms
		}
	}, want: "member-cut-off [m2] []"},
	"a spell of slow network": {misbehave: forATime(func(m *fakeMember) { m.request, m.pending = 100*ms, 80 }, "m2"), want: "slow-network [m2] []", says: "less than 100ms"},
	"pause": {misbehave: func(at time.Duration, m *fakeMember) {
		forATime(func(m *fakeMember) { m.frozen = true }, "m1")(at, m)
		if m.name != "m1" {
			m.trips[1] = 700 * ms
		} else if at == 16*s {
			m.syncs[0], m.commit = 6*s, 6*s
		}
	}, want: "member-unresponsive [m1] []", says: "same process"},
	"a short pause that begins after a ping": {
		misbehave: shortSilence(1100*ms, func(m *fakeMember) { m.frozen = true }),
		want:      "member-unresponsive [m1] []", says: "same process",
	},
	"the same, with no ping meanwhile": {
		misbehave: shortSilence(0, func(m *fakeMember) { m.frozen = true }),
		want:      "member-unresponsive [m1] []", says: "same process",
	},
	"the same, with one scrape that got through": {
		misbehave: shortSilence(1100*ms, func(m *fakeMember) { m.blocked, m.syncs = true, nil }),
		want:      "member-unresponsive [m1] []", says: "same process",
	},
	"a short stall that holds the metrics too": {
		misbehave: shortSilence(ms, func(m *fakeMember) { m.frozen = true }), want: "slow-disk [m1] []", says: "stalled once",
	},
	"pauses again and again": {misbehave: func(at time.Duration, m *fakeMember) {
		if m.name == "m1" && at > 9*s {
			m.frozen = at%(3*s) > s
			if m.stopped = at%(3*s) == 0; m.stopped {
				m.ping = 2 * s
			}
		}
	}, want: "member-unresponsive [m1] []"},
	"starved of CPU": {misbehave: forATime(func(m *fakeMember) {
		m.ping, m.request, m.commit, m.syncs[0], m.syncs[1] = 60*ms, 70*ms, 85*ms, 85*ms, 85*ms
	}, "m1"), want: "cpu-starved [m1] []", says: "60ms"},
	"defragmentation": {
		misbehave: forATime(func(m *fakeMember) {
			m.blocked, m.defragmenting, m.commit, m.pending = true, 1, 200*ms, 90
			slowSyncs(m)
		}, "m1"),
		want: "defrag-stall [m1] []",
	},
	"kill":      {misbehave: killed("m1"), want: "member-down [m1] []", says: "new process"},
	"partition": {misbehave: forATime(func(m *fakeMember) { m.leader = "" }, "m2"), want: "member-cut-off [m2] []"},
	"partition that held up the probes": {misbehave: func(at time.Duration, m *fakeMember) {
		forATime(func(m *fakeMember) { m.leader = "" }, "m2")(at, m)
		if m.trips[2] = s; m.name == "m2" {
			m.trips = [3]time.Duration{s, s, 0}
		}
	}, want: "member-cut-off [m2] []"},
	"a follower that gets no entries": {misbehave: forATime(func(m *fakeMember) { m.stuck = true }, "m2"), want: "member-cut-off [m2] []"},
	"majority killed": {misbehave: func(at time.Duration, m *fakeMember) {
		killed("m1", "m2")(at, m)
		forATime(func(m *fakeMember) { m.leader, m.pending = "", 300 })(at, m)
	}, add: addWatcher, want: "quorum-lost [m1 m2] []", says: "watchers of flood"},
	"all cut apart":  {misbehave: forATime(func(m *fakeMember) { m.leader = "" }), want: "quorum-lost [m0 m1 m2] []"},
	"leader changes": {misbehave: rotate, want: "leader-unstable [m0 m1 m2] []", says: "3 times"},
	"crashes": {misbehave: killed("m1"), add: func(r *run) {
		for _, at := range []time.Duration{10 * s, 12 * s} {
			r.add(&history.MemberEvent{Time: origin + at, Member: "m1", Change: history.MemberCrashed, Detail: "walpb: crc mismatch"})
		}
	}, want: "crash-loop [m1] []", says: "crc mismatch"},
	"restarts": {misbehave: func(at time.Duration, m *fakeMember) {
		if m.name == "m2" {
			m.started += float64(at/(8*s)) * 8
		}
	}, want: "crash-loop [m2] []", says: "3 times"},
	"a slow start": {misbehave: killed("m1"), add: func(r *run) {
		r.event(10*s, "m1", history.MemberStopped)
		r.event(11*s, "m1", history.MemberStarted)
	}, want: "member-down [m1] []", says: "A new process of m1 took 5"},
	"restarts of all": {
		misbehave: func(at time.Duration, m *fakeMember) { m.started += float64(at/(8*s)) * 8 }, want: "member-down [m0 m1 m2] []",
	},
	"quota filled by live data": {misbehave: fillUp, add: func(r *run) { addWrites(r, 50) }, want: "quota-exceeded [m0 m1 m2] [flood]", says: "live data of flood"},
	"quota filled by history":   {misbehave: fillUp, add: func(r *run) { addWrites(r, 2) }, want: "quota-exceeded [m0 m1 m2] [flood]", says: "history of flood"},
	"quota filled by others":    {misbehave: fillUp, want: "quota-exceeded [m0 m1 m2] []"},
	"near quota":                {misbehave: func(_ time.Duration, m *fakeMember) { m.size, m.inUse = 85<<20, 80<<20 }, want: "quota-approaching [m0 m1 m2] []"},
	"free pages of a steady state": {
		misbehave: func(_ time.Duration, m *fakeMember) { m.size = 60 << 20 },
		add:       func(r *run) { r.cluster.SteadyState = &history.SteadyState{Free: 50 << 20} },
	},
	"fragmentation":                {misbehave: func(_ time.Duration, m *fakeMember) { m.size = 85 << 20 }, want: "fragmented [m0 m1 m2] []", says: "85% of the quota"},
	"fragmentation that was cured": {misbehave: forATime(func(m *fakeMember) { m.size = 85 << 20 })},
	"oversized request": {add: func(r *run) {
		call := r.call(s, history.Request{Put: &history.Put{Key: "k", Value: history.Value{Size: 2 << 20}}})
		call.Workload = "flood"
		r.add(&history.Answer{Time: call.Time, Call: call.ID, Outcome: history.Failed, Error: "etcdserver: request is too large"})
	}, want: "request-too-large [] [flood]", says: "2MiB"},
	"a queue":                 {misbehave: forATime(func(m *fakeMember) { m.pending = 200 }, "m0"), want: "proposals-pending [m0] []"},
	"slow watcher":            {add: addWatcher, want: "watch-lagging [] [flood]", says: "6s"},
	"slow watchers by etcd's": {misbehave: forATime(func(m *fakeMember) { m.slowWatchers = 7 }, "m0"), want: "watch-lagging [m0] []"},
	"overload": {add: func(r *run) {
		for _, op := range r.steady(0, s, 20*ms, history.Completed) {
			op.Started += 15 * ms
		}
	}, want: "harness-overloaded [] []"},
	"overload that drops operations": {misbehave: forATime(func(m *fakeMember) { m.frozen = true }, "m1"), add: func(r *run) {
		r.op(s, 20*s, history.Dropped)
	}, want: "harness-overloaded [] []", says: "20s behind"},
	"alarm of corruption": {misbehave: forATime(func(m *fakeMember) { m.alarm = "CORRUPT" }), want: "corrupt-alarm [] []"},
	"damaged data": {add: func(r *run) {
		r.add(&history.Damage{Time: origin, Member: "m1"})
		r.report.Excused = []checker.Violation{{Property: checker.Durability, Summary: "m1 lacks the key k"}}
	}, want: "damaged-data [m1] []", says: "m1 lacks the key k"},
	"stale watchers": {add: func(r *run) {
		r.report.Restores = []checker.RestoreReport{{Time: (origin + s).Seconds(), StaleWatchers: 6}}
	}, want: "stale-watchers [] []", says: "6"},

	"a learner that never started": {
		misbehave: func(_ time.Duration, m *fakeMember) { m.learners = []history.Learner{{ID: 0xab}} },
		want:      "learner-stuck [ab] []", says: "never started",
	},
	"a learner that was never promoted": {
		misbehave: func(_ time.Duration, m *fakeMember) { m.learners = []history.Learner{{ID: 0xab, Started: true}} },
		want:      "learner-stuck [ab] []", says: "never promoted",
	},
	"a learner that was seen for less time than a join may take": {
		misbehave: withLearner, want: "learner-stuck [m3] []", says: "unless it is joining just now",
	},
	"a learner that is soon promoted": {
		misbehave: forATime(func(m *fakeMember) { m.learners = []history.Learner{{ID: 0xab, Started: true}} }),
	},
	"a learner that is sent a snapshot": {misbehave: func(_ time.Duration, m *fakeMember) {
		m.learners = []history.Learner{{ID: 0xab, Started: true}}
		m.sendingSnapshot = m.name == "m0"
	}},
	"a learner that catches up": {misbehave: withLearner, add: learnerAt(0.5)},
	"a learner that keeps up": {
		misbehave: withLearner, add: learnerAt(1), want: "learner-stuck [m3] []", says: "kept up",
	},
	"a learner that gets nothing": {
		misbehave: withLearner, add: learnerAt(0), want: "learner-stuck [m3] []", says: "does not catch up",
	},

	"leaked watchers, with their symptoms": {misbehave: func(at time.Duration, m *fakeMember) {
		if m.name == "m1" {
			m.watchers += 30_000 * ramp(at)
			m.resident += 200 * ramp(at)
			forATime(func(m *fakeMember) { m.slowWatchers, m.ping = 900, 60*ms })(at, m)
		}
	}, want: "watcher-leak [m1] []", says: "the memory of m1 went from 100MiB to 300MiB"},
	"leaked watchers on every member": {
		misbehave: func(at time.Duration, m *fakeMember) { m.watchers += 6000 * ramp(at) },
		want:      "watcher-leak [m0 m1 m2] []",
	},
	"leaked watchers that swell the heap": {misbehave: func(at time.Duration, m *fakeMember) {
		m.watchers += 90_000 * ramp(at)
		m.heap += 2000 * ramp(at)
	}, want: "watcher-leak [m0 m1 m2] []", says: "let its heap grow"},
	"API servers that start":      {misbehave: func(at time.Duration, m *fakeMember) { m.watchers = 1500 * ramp(at) }},
	"watchers that are cancelled": {misbehave: forATime(func(m *fakeMember) { m.watchers = 30_000 })},
	"the run's own watchers": {
		misbehave: func(at time.Duration, m *fakeMember) { m.watchers += 10_000 * ramp(at) },
		add:       func(r *run) { r.header.Workloads[0].Watchers = 30_000 },
	},
	"watchers that come back": {misbehave: func(at time.Duration, m *fakeMember) {
		killed("m1")(at, m)
		if m.watchers = 30_000; m.name == "m1" && at >= 10*s {
			m.watchers *= ramp(at - 12*s)
		}
	}, want: "member-down [m1] []"},
	"watchers that come over": {misbehave: func(at time.Duration, m *fakeMember) {
		m.frozen = m.name == "m1" && at > 5*s
		m.watchers += map[string]float64{"m1": 30_000, "m2": 30_000 * ramp(at)}[m.name]
	}, want: "member-down [m1] []"},

	"killed as lists take its memory": {
		misbehave: killedTwice, add: func(r *run) { addKills(r, 230, 240); addLists(r) },
		want: "memory-pressure [m1] [flood]", says: "taken by the lists of the workload flood",
	},
	"killed at one height, to which it crept": {misbehave: func(at time.Duration, m *fakeMember) {
		if killedTwice(at, m); m.name == "m1" {
			m.resident += 12 * (at % (10 * s)).Seconds()
		}
	}, add: func(r *run) { addKills(r, 220, 221) }, want: "memory-pressure [m1] []", says: "ended 2 times"},
	"killed among lists, at its usual size": {misbehave: func(at time.Duration, m *fakeMember) {
		if killedTwice(at, m); at%(10*s) > 2*s {
			m.resident = 400
		}
	}, add: func(r *run) { addKills(r, 405, 410); addLists(r) }, want: "crash-loop [m1] []"},
	"a heap that surges under lists": {misbehave: forATime(func(m *fakeMember) {
		m.heap, m.sent, m.ranges = 3000, 900*mib, 3
	}, "m0"), want: "memory-pressure [m0] []", says: "taken by large lists"},
	"a heap that grows a little": {misbehave: forATime(func(m *fakeMember) { m.heap = 600 })},
	"evicted pages, with their symptoms": {misbehave: func(at time.Duration, m *fakeMember) {
		forATime(func(m *fakeMember) {
			m.faults, m.ping, m.commit = 1000, 80*ms, 90*ms
			m.blocked = 12*s < at && at < 15*s
		}, "m1")(at, m)
	}, want: "memory-pressure [m1] []", says: "major page faults"},
	"a few major faults": {misbehave: forATime(func(m *fakeMember) { m.faults = 30 })},
}

func TestFindingsNameTheOneCause(t *testing.T) {
	for name, c := range findingCases {
		t.Run(name, func(t *testing.T) {
			r := fakeCluster(c.misbehave)
			if c.add != nil {
				c.add(r)
			}
			findings, got := r.evaluate(t).Findings, ""
			for _, f := range findings {
				got += fmt.Sprint(f.ID, " ", f.Members.List(), " ", f.Workloads.List())
				wantText(t, f.Summary+f.Evidence, c.says)
				if f.Summary == "" || len(f.Evidence) < 10 || f.Remedy == "" {
					t.Errorf("a part is missing: %+v", f)
				}
			}
			if got != c.want {
				t.Errorf("got %q, want %q: %+v", got, c.want, findings)
			}
		})
	}
}

// A finding that nothing raises would read 0 for ever.
func TestEveryFindingHasACase(t *testing.T) {
	// These need more than a fake cluster, and have tests of their own.
	raised := map[string]bool{"ready-but-failing": true, "machine-overloaded": true, "self-queued": true,
		"heap-leak": true, "latency-drift": true}
	for _, c := range findingCases {
		id, _, _ := strings.Cut(c.want, " ")
		raised[id] = true
	}
	for _, metric := range results.Catalog() {
		if id, is := strings.CutPrefix(metric.Name, "finding."); is && !raised[id] {
			t.Errorf("findingCases has no case that raises %s", id)
		}
	}
}

func TestTwoCausesAreBothNamed(t *testing.T) {
	result := fakeCluster(func(at time.Duration, m *fakeMember) {
		forATime(slowSyncs, "m0")(at, m)
		killed("m1")(at, m)
	}).evaluate(t)
	want(t, result.Metrics, results.Metrics{"findings": 2, "finding.slow-disk": 1, "finding.member-down": 1})
}

func TestExpectationsOnFindings(t *testing.T) {
	r := fakeCluster(func(at time.Duration, m *fakeMember) {
		fillUp(at, m)
		forATime(slowSyncs, "m1")(at, m)
	})
	addWrites(r, 50)
	r.steady(0, s, ms, history.Completed)
	values := map[history.Expectation]float64{
		{Metric: "findings"}:                                  2,
		{Metric: "findings", Member: "m0"}:                    1,
		{Metric: "findings", Workload: "w"}:                   0,
		{Metric: "finding.fragmented"}:                        0,
		{Metric: "finding.slow-disk"}:                         1,
		{Metric: "finding.slow-disk", Member: "m1"}:           1,
		{Metric: "finding.slow-disk", Member: "m2"}:           0,
		{Metric: "finding.quota-exceeded", Workload: "flood"}: 1,
		{Metric: "finding.quota-exceeded", Workload: "w"}:     0,
	}
	for e := range values {
		r.expect(e)
	}
	for _, e := range r.evaluate(t).Expectations {
		if e.Value == nil || *e.Value != values[e.Expectation] {
			t.Errorf("%s, want %v", e.Summary, values[e.Expectation])
		}
	}
}

func TestFindingSurvivesJSON(t *testing.T) {
	finding := results.Finding{ID: "slow-disk", Members: results.NamesOf("m2", "m0", "m2")}
	text, err := json.Marshal(finding)
	wantText(t, string(text), `"members":["m0","m2"]`)
	var back results.Finding
	if err != nil || json.Unmarshal(text, &back) != nil || back != finding {
		t.Errorf("%s came back as %+v (%v)", text, back, err)
	}
}

func TestActivityIsCountedFromEtcdsOwnFigures(t *testing.T) {
	r := newRun(4 * s)
	pauses := fakeHistogram()
	// The member replays its log at 2s.
	for i, applied := range []uint64{100, 150, 20, 180} {
		at := time.Duration(i) * s
		r.status(at, "m0", history.Status{Applied: applied})
		pauses = observe(pauses, 20*ms)
		r.scrape(at, "m0", history.Metrics{Keys: new(float64(applied % 160)), LeasesGranted: new(float64(5 * i)), CompactionPause: pauses})
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{"raft-entries": 80, "keys.max": 150, "keys.end": 20, "leases-granted": 15, "compaction-pause.max": 0.032})
}
