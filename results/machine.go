package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

var machineMetrics = []Metric{
	ofHarness("harness.cpu-wait", Seconds, "Time that etcdbench's threads waited in the kernel's run queue, added up"),
	ofHarness("machine.others", Ratio, "The share of the CPUs that went to processes which the run did not start"),
	ofHarness("machine.steal", Ratio, "The share of the CPUs that a hypervisor gave to other virtual machines"),
	ofHarness("machine.pressure", Ratio, "The share of the time in which some task on the machine waited for a CPU"),
	ofHarness("machine.throttled", Ratio, "The share of the time in which a cgroup's CPU limit held the run"),
}

// hostInterval is how the machine's CPUs were used between two readings.
type hostInterval struct {
	span
	// capacity is the interval's length on all CPUs, of which idle, others and stolen are parts.
	capacity, idle, others, stolen time.Duration
	throttled, pressure            time.Duration
	pressureKnown                  bool
	harness                        history.Scheduling
}

// hostIntervals are in order.
type hostIntervals []hostInterval

// readHost skips readings that are too close for counters that tick every 10 ms.
func (t *timeline) readHost() hostIntervals {
	const shortest = 300 * time.Millisecond
	var all hostIntervals
	var before *history.Usage
	for i := range t.usage {
		after := &t.usage[i]
		if after.Host == nil || after.Scheduling == nil || before != nil && after.Time-before.Time < shortest {
			continue
		}
		if before != nil {
			all = append(all, newHostInterval(before, after))
		}
		before = after
	}
	return all
}

func newHostInterval(before, after *history.Usage) hostInterval {
	a, b := before.Host, after.Host
	in := hostInterval{
		span: span{before.Time, after.Time}, idle: max(b.Idle-a.Idle, 0), stolen: max(b.Stolen-a.Stolen, 0),
		harness: scheduledBetween(before.Scheduling, after.Scheduling),
	}
	in.capacity = in.length() * time.Duration(b.CPUs)
	in.others = max(in.capacity-in.idle-in.stolen-max(b.Own-a.Own, 0), 0)
	// The kernel adds up the time for which each CPU was throttled.
	in.throttled = min(max(b.Throttled-a.Throttled, 0), in.length())
	if in.pressureKnown = a.Pressure != nil && b.Pressure != nil; in.pressureKnown {
		in.pressure = min(*b.Pressure-*a.Pressure, in.length())
	}
	return in
}

func scheduledBetween(before, after *history.Scheduling) history.Scheduling {
	return history.Scheduling{
		Ran: max(after.Ran-before.Ran, 0), Waited: max(after.Waited-before.Waited, 0),
		Slices: max(after.Slices-before.Slices, 0),
	}
}

const (
	// The CPUs are contended once less than spareCPU of them is idle and othersCPU goes to others.
	// Kernel threads that work for the run count as others, and stay well below that.
	spareCPU, othersCPU = 0.1, 0.3
	// withheldCPU is the share from which stolen or throttled time counts by itself.
	withheldCPU = 0.2
)

func shareOf(part, whole time.Duration) float64 { return float64(part) / float64(max(whole, 1)) }

// withheld is the share of the CPUs that the kernel's run queue does not show as missing.
func (in hostInterval) withheld() float64 {
	return max(shareOf(in.stolen, in.capacity), shareOf(in.throttled, in.length()))
}

// contended is false when the run's own processes use up the CPUs, which is etcd's limit here.
func (in hostInterval) contended() bool {
	taken := shareOf(in.idle, in.capacity) < spareCPU && shareOf(in.others+in.stolen, in.capacity) >= othersCPU
	return taken && in.harness.Waited >= in.harness.Ran || in.withheld() >= withheldCPU
}

// during gives the intervals that touch s.
func (h hostIntervals) during(s span) hostIntervals {
	first, _ := slices.BinarySearchFunc(h, s.start+1, func(in hostInterval, at time.Duration) int {
		return cmp.Compare(in.end, at)
	})
	end := first
	for end < len(h) && h[end].start < s.end {
		end++
	}
	return h[first:end]
}

func (h hostIntervals) contended() window {
	var spans []span
	for _, in := range h {
		if in.contended() {
			spans = append(spans, in.span)
		}
	}
	return newWindow(spans...)
}

// total adds up those that count towards w, as if they were one interval from zero.
func (h hostIntervals) total(w window) (sum hostInterval) {
	for _, in := range h {
		if !w.covers(in.start, in.end) {
			continue
		}
		sum.end += in.length()
		sum.capacity += in.capacity
		sum.others += in.others
		sum.stolen += in.stolen
		sum.throttled += in.throttled
		sum.pressure += in.pressure
		sum.pressureKnown = in.pressureKnown
		sum.harness.Ran += in.harness.Ran
		sum.harness.Waited += in.harness.Waited
	}
	return sum
}

func (t *timeline) reportMachine(m Metrics) {
	sum := t.readHost().total(newWindow(t.measured))
	if sum.capacity == 0 {
		return
	}
	m["harness.cpu-wait"] = sum.harness.Waited.Seconds()
	m["machine.others"] = shareOf(sum.others, sum.capacity)
	m["machine.steal"] = shareOf(sum.stolen, sum.capacity)
	m["machine.throttled"] = shareOf(sum.throttled, sum.length())
	if sum.pressureKnown {
		m["machine.pressure"] = shareOf(sum.pressure, sum.length())
	}
}

// scheduled gives what the scheduler counted for a member from the scrape before s to the
// one after it, and the time between those. That is zero if nothing was counted.
func (v *health) scheduled(s span) (sum history.Scheduling, length time.Duration) {
	around := samplesAround(v.scrapes, s)
	for i := 1; i < len(around); i++ {
		before, after := &around[i-1], &around[i]
		if before.Scheduling == nil || after.Scheduling == nil || after.time <= s.start {
			continue
		}
		if _, restarted := v.restart(before, after); !restarted {
			one := scheduledBetween(before.Scheduling, after.Scheduling)
			sum.Ran += one.Ran
			sum.Waited += one.Waited
			sum.Slices += one.Slices
			length += after.time - before.time
		}
	}
	return sum, length
}

// stoppedAround says whether a member was found stopped again and again in s, as under a CPU
// limit. It widens s by the polls on either side that went on finding it so.
func (v *health) stoppedAround(s span) (span, bool) {
	first, end := indexAfter(v.statuses, s.start), indexAfter(v.statuses, s.end)
	stops := 0
	for _, one := range v.statuses[first:end] {
		if one.Stopped {
			stops++
		}
	}
	if stops < 3 || 4*stops < end-first {
		return s, false
	}
	for ; first > 0 && v.statuses[first-1].Stopped; first-- {
		s.start = min(s.start, v.statuses[max(first-2, 0)].time)
	}
	for ; end < len(v.statuses) && v.statuses[end].Stopped; end++ {
		s.end = max(s.end, v.statuses[end].time)
	}
	return s, true
}

// runnable is the mean number of a member's threads that ran or waited for a CPU around s.
// At 1 or more it wanted a CPU all the time. A process that is stopped wants none.
func (v *health) runnable(s span) (threads float64, known bool) {
	sum, length := v.scheduled(s)
	return shareOf(sum.Ran+sum.Waited, length), length > 0
}
