package draw

import (
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// A fault is one that is being drawn. Its timing comes last, when all are known.
type fault struct {
	spec *yamltree.Node
	name string
	at   time.Duration
	// lasts is zero for one that ends by itself, and takes is about how long that is.
	lasts, takes time.Duration
	// repeats is set if it is short enough to come several times.
	repeats bool
	// anyMember is set if it may hit any member, and so the source of an event too.
	anyMember bool
	// constant is set if it lasts for the whole trial.
	constant bool
}

func (t *trial) inject(kind string, f fault) *yamltree.Node {
	f.name = kind
	f.spec = newSpec(kind)
	if f.anyMember {
		set(f.spec, "member", t.selector())
	}
	t.faults = append(t.faults, &f)
	return f.spec
}

func (t *trial) selector() string {
	switch {
	case !t.replicated():
		return "m0"
	case t.with("stop") && len(t.faults) > 0:
		// A leader may take seconds to shut down, and cannot be found meanwhile.
		return "random"
	}
	return oneOf(t, "leader", "leader", "leader", "follower", "random", "majority")
}

// outage draws a time on either side of the timers that run in the trial: the election
// timeout, and after it the life of a lease.
func (t *trial) outage() time.Duration {
	if t.mix.ttl > 0 && t.random.IntN(2) == 0 {
		return t.mix.ttl + 4*election
	}
	return t.millis(150, 800, 2000, 3000)
}

func crash(kind string, weight int, fits func(*trial) bool) ingredient {
	return ingredient{kind, weight, fits, func(t *trial) {
		t.inject(kind, fault{lasts: t.millis(50, 200), takes: 2 * election, repeats: true, anyMember: true})
	}}
}

// noFaultYet is for the faults that must be drawn first, since those after them make room for them.
func noFaultYet(t *trial) bool { return len(t.faults) == 0 }

var faults = []ingredient{
	crash("kill", 14, nil), crash("power-loss", 6, nil), crash("stop", 3, noFaultYet),
	{"pause", 5, nil, func(t *trial) { t.inject("pause", fault{lasts: t.outage(), repeats: true, anyMember: true}) }},
	{"slow-disk", 6, nil, func(t *trial) {
		f := t.inject("slow-disk", fault{constant: true})
		latency := t.millis(2, 10, 30)
		set(f, "member", oneOf(t, "all", "random"))
		set(f, "latency", latency)
		set(f, "jitter", latency/2)
		t.files(f)
	}},
	{"stall-disk", 10, nil, func(t *trial) {
		t.files(t.inject("stall-disk", fault{lasts: t.outage(), repeats: true, anyMember: true}))
	}},
	{"partition", 8, (*trial).replicated, func(t *trial) {
		f := t.inject("partition", fault{lasts: t.outage(), repeats: true, anyMember: true})
		key, value, _ := strings.Cut(oneOf(t, "mode=hold", "mode=reset", "direction=in", "direction=out"), "=")
		set(f, key, value)
		set(f, "heal-gap", t.millis(0, 20, 200))
	}},
	{"slow-network", 3, (*trial).replicated, func(t *trial) {
		f := t.inject("slow-network", fault{constant: true})
		delay := t.millis(2, 10, 40)
		set(f, "member", "all")
		if t.random.IntN(3) > 0 {
			set(f, "member", oneOf(t, "leader", "follower"))
			set(f, "direction", oneOf(t, "both", "in", "out"))
		}
		set(f, "delay", delay)
		set(f, "jitter", delay/2)
	}},
	{"slow-cpu", 1, nil, func(t *trial) { set(t.inject("slow-cpu", fault{constant: true, anyMember: true}), "share", "40%") }},
	{"move-leader", 2, (*trial).replicated, func(t *trial) { t.inject("move-leader", fault{takes: election, repeats: true}) }},
	{"defrag", 5, nil, func(t *trial) {
		set(t.inject("defrag", fault{takes: election, repeats: true}), "order", oneOf(t, "rolling", "together"))
	}},
	{"leave-behind", 8, func(t *trial) bool { return t.replicated() && noFaultYet(t) }, func(t *trial) {
		set(t.inject("leave-behind", fault{takes: 3 * time.Second}), "by", oneOf(t, "partition", "pause", "kill"))
		set(t.flags, "snapshot-count", oneOf(t, 50, 500))
	}},
	{"restart-all", 1, noFaultYet, func(t *trial) {
		set(t.inject("restart-all", fault{takes: 3 * time.Second}), "grace", 500*time.Millisecond)
	}},
}

func (t *trial) files(f *yamltree.Node) {
	set(f, "files", oneOf(t, "wal", "all", "all", "db"))
	set(f, "writes", oneOf(t, true, false))
}

// timings are the ways in which a fault's moment is picked. Each is for the last fault.
var timings = []ingredient{
	{"by-the-clock", 4, nil, func(*trial) {}},
	{"after-ack", 3, nil, func(t *trial) { t.follow("ack", t.millis(0, 0, 2, 20)) }},
	{"after-compaction", 8, func(t *trial) bool { return t.with("compactions") }, func(t *trial) { t.follow("compaction", t.millis(0, 5, 30)) }},
	{"after-election", 3, func(t *trial) bool { return t.replicated() && t.earlier() != nil }, func(t *trial) { t.follow("election", t.millis(0, 5, 50)) }},
	{"after-snapshot", 10, func(t *trial) bool { return t.with("leave-behind") && t.earlier() != nil }, func(t *trial) { t.follow("snapshot", t.millis(0, 20, 200)) }},
	{"after-fault", 8, func(t *trial) bool { return t.earlier() != nil }, func(t *trial) {
		t.follow(t.earlier().name+oneOf(t, "", ".end"), t.millis(5, 20, 100))
	}},
}

func (t *trial) last() *fault { return t.faults[len(t.faults)-1] }

// earlier returns a fault before the last that has a moment of its own, or nil.
func (t *trial) earlier() *fault {
	if i := slices.IndexFunc(t.faults[:len(t.faults)-1], func(f *fault) bool { return !f.constant }); i >= 0 {
		return t.faults[i]
	}
	return nil
}

// triggerWait is how long a fault waits for its event.
const triggerWait = 500 * time.Millisecond

func (t *trial) follow(event string, within time.Duration) {
	f, wait := t.last(), triggerWait
	if first := t.earlier(); first != nil && event != "ack" && event != "compaction" {
		wait += first.lasts + first.takes
	}
	if event == "snapshot" {
		wait += 2 * time.Second
	}
	t.triggers = append(t.triggers, Trigger{t.has[len(t.has)-1], f.name})
	f.takes += wait / 2
	set(f.spec, "after", event)
	set(f.spec, "within", within)
	set(f.spec, "wait", wait)
	t.duration = max(t.duration, f.at+wait+f.lasts+time.Second)
	if f.anyMember && slices.Contains([]string{"ack", "compaction", "election", "snapshot"}, event) && t.random.IntN(2) == 0 {
		set(f.spec, "member", "source")
	}
}

// start is when the first fault may come. By then there are leases, watches and a history.
const start = 500 * time.Millisecond

// schedule gives each fault its time, and makes the trial long enough to see what follows.
func (t *trial) schedule() {
	// Operations come first, so that a crash can be timed by one, and not the other way round.
	all := slices.SortedStableFunc(slices.Values(t.faults), func(a, b *fault) int { return int(min(a.lasts, 1) - min(b.lasts, 1)) })
	// An operation that never completes proves nothing. One that repeats gets a head start
	// for its first round, and any other gets pauses between the outages.
	var headStart, pause time.Duration
	t.faults = nil
	for _, f := range all {
		t.faults = append(t.faults, f)
		if f.constant {
			continue
		}
		rest := pause
		f.at = start + headStart
		switch {
		case f.lasts > 0:
			set(f.spec, "for", f.lasts)
		case f.repeats:
			f.at = start / 2
			headStart = time.Second
		default:
			f.at = start
			pause = 1500 * time.Millisecond
		}
		t.choose(timings, 1)
		set(f.spec, "at", f.at)
		if period := f.lasts + f.takes + election; f.repeats && period < 2*time.Second {
			set(f.spec, "every", period+rest)
			t.duration = max(t.duration, f.at+3500*time.Millisecond)
		}
		t.duration = max(t.duration, f.at+f.lasts+f.takes+rest+time.Second)
	}
}
