package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// What a contended machine may add to each thing that is timed, in wake-up delays. Most
// wake-ups are at once, so the few that are not take many times the mean. Each figure is
// about the most that was seen beside 8 and 20 busy processes on two cores.
const (
	wakeupsPerHold    = 4
	wakeupsPerSync    = 16
	wakeupsPerPing    = 25
	wakeupsPerCommit  = 40
	wakeupsPerRequest = 40
	wakeupsAtWorst    = 100
)

// wakeupDelay is how long a thread of the harness or of a member waited for a CPU each time,
// on average around s. It is zero unless the machine was contended. With no member it is
// the worst one's.
func (d *diagnoser) wakeupDelay(m *health, s span) (delay time.Duration) {
	// withheldDelay stands in for the run queue when all CPU time is stolen or throttled.
	const withheldDelay = 5 * time.Millisecond
	if !d.contended.overlaps(s) {
		return 0
	}
	var harness history.Scheduling
	for _, in := range d.host.during(s) {
		harness.Waited += in.harness.Waited
		harness.Slices += in.harness.Slices
		delay = max(delay, time.Duration(in.withheld()*float64(withheldDelay)))
	}
	mean := func(sum history.Scheduling) time.Duration { return sum.Waited / time.Duration(max(sum.Slices, 1)) }
	for _, member := range d.members {
		if m == nil || m == member {
			sum, _ := member.scheduled(s)
			delay = max(delay, mean(sum))
		}
	}
	return max(delay, mean(harness))
}

// memberDelay is wakeupDelay for what a member times itself, which our machine can touch
// only if the member runs on it.
func (d *diagnoser) memberDelay(m *health, s span) time.Duration {
	if d.line.remote() {
		return 0
	}
	return d.wakeupDelay(m, s)
}

// inRunQueue says whether a member spent s waiting for the CPUs of a contended machine.
func (d *diagnoser) inRunQueue(m *health, s span) bool {
	threads, known := m.runnable(s)
	throttled := slices.ContainsFunc(d.host.during(s), func(in hostInterval) bool {
		return in.withheld() >= withheldCPU
	})
	return known && d.contended.overlaps(s) && (threads >= 1 || throttled && s.length() < leastScrapeSilence)
}

// excuseSilences takes away those that a contended machine made, which say nothing of a member.
func (d *diagnoser) excuseSilences() {
	for _, m := range d.members {
		m.silent = slices.DeleteFunc(m.silent, func(s span) bool {
			around := s.widened(time.Second/2, time.Second/2)
			stopped := slices.ContainsFunc(samplesAround(m.statuses, s), func(one status) bool { return one.Stopped })
			if stopped || !m.mostlyLate.overlaps(around) || newWindow(m.restarts...).overlaps(s) || !d.inRunQueue(m, s) {
				return false
			}
			m.contended = m.contended.with(s)
			return true
		})
	}
}

// An open-loop workload is slow from these latencies on, whatever the scenario expects.
const slowMedian, slowP99 = 100 * time.Millisecond, 500 * time.Millisecond

// machineOverloaded needs both a contended machine and a load that suffered, at times when no
// cause that was found before can have slowed it.
func (d *diagnoser) machineOverloaded() {
	if len(d.host) == 0 {
		// If nothing was slow, the machine limited nothing, whoever used it.
		d.hostGap = unless(d.slowLoad(func(span) bool { return true }) == "" && d.brokenLimit() == "",
			"the load was slow, and the history does not say who used the machine's CPUs")
		return
	}
	var when window
	for at := d.watched.start; at < d.watched.end; at += time.Second {
		if second := (span{at, min(at+time.Second, d.watched.end)}); d.leftToMachine(second) {
			when = append(when, second)
		}
	}
	if when = newWindow(when...); len(when) == 0 {
		return
	}
	effect := d.slowLoad(func(s span) bool { return when.covers(s.start, s.end) })
	if 2*when.length() >= d.watched.length() && !slices.ContainsFunc(d.causes, (*cause).slowed) {
		effect = cmp.Or(effect, d.brokenLimit())
	}
	if effect == "" || !d.line.local() && !d.slowOnOurSide() {
		return
	}

	sum := d.host.total(when)
	taker, remedy := sum.mainConsumer()
	c := d.raise(FindingMachineOverloaded)
	c.slows = when
	c.summary = fmt.Sprintf("This machine, not etcd, was a limit: %s.", taker)
	c.remedy = "The figures understate etcd. " + remedy
	c.note("The CPUs were contended %s, and %s", d.over(when), effect)
	c.note("etcdbench waited %s for a CPU, and ran for %s", lengthOf(sum.harness.Waited), lengthOf(sum.harness.Ran))
	var members history.Scheduling
	for _, m := range d.members {
		one, _ := m.scheduled(span{when[0].start, when[len(when)-1].end})
		members.Waited += one.Waited
		members.Ran += one.Ran
	}
	if members.Ran > 0 {
		c.note("The members waited %s, and ran for %s", lengthOf(members.Waited), lengthOf(members.Ran))
	}
	var slowSyncs []string
	for _, m := range d.members {
		if m.diskGap == diskOrCPU {
			slowSyncs = append(slowSyncs, m.Name)
		}
	}
	if len(slowSyncs) > 0 {
		c.explains("the syncs of %s were slow", NamesOf(slowSyncs...))
	}
}

// mainConsumer says what took most of the CPUs, and what to do about it.
func (in hostInterval) mainConsumer() (what, remedy string) {
	others, stolen := shareOf(in.others, in.capacity), shareOf(in.stolen, in.capacity)
	switch throttled := shareOf(in.throttled, in.length()); {
	case throttled >= withheldCPU:
		return "a cgroup's CPU limit held the run for " + Ratio.Format(throttled) + " of the time",
			"Raise or lift the CPU limit of the container."
	case stolen > others:
		return "the hypervisor took " + Ratio.Format(stolen) + " of its CPU time",
			"Use a machine with dedicated CPUs."
	}
	return "other processes took " + Ratio.Format(others) + " of its CPU time",
		"Stop the other work, or run on a machine that has none."
}

func (c *cause) slowed() bool { return len(c.slows) > 0 || len(c.stops) > 0 }

// leftToMachine says whether a second was contended, with no other cause at work. Members that
// were late even for pings were short of CPU whatever their disks and links did.
func (d *diagnoser) leftToMachine(second span) bool {
	if !d.contended.covers(second.start, second.end) {
		return false
	}
	around := second.widened(grace, grace)
	crowdedOut := slices.ContainsFunc(d.members, func(m *health) bool { return m.contended.overlaps(second) })
	for _, c := range d.causes {
		stopped := c.stops.overlaps(around) && (c.id != FindingLeaderUnstable || !crowdedOut)
		slowed := c.slows.overlaps(around) && (c.id == FindingCPUStarved || !crowdedOut)
		if stopped || slowed {
			return false
		}
	}
	elected := slices.ContainsFunc(d.elections, func(e election) bool { return newWindow(around).overlaps(e.span) })
	return crowdedOut || !elected
}

// slowLoad words how a workload suffered in the seconds that count, and is empty if none did.
func (d *diagnoser) slowLoad(counts func(second span) bool) string {
	for _, w := range d.traffic.workloads {
		var latency distribution
		for i := range w.series.steps {
			if counts(w.series.span(i)) {
				latency.merge(&w.series.steps[i].latency)
			}
		}
		switch {
		case latency.count == 0:
		case w.Clients > 0:
			return w.Name + " ran closed-loop, so that each wait cost it throughput"
		case latency.quantile(500) >= slowMedian || latency.quantile(990) >= slowP99:
			return fmt.Sprintf("the latency of %s was %s at the median and %s at p99",
				w.Name, lengthOf(latency.quantile(500)), lengthOf(latency.quantile(990)))
		}
	}
	return ""
}

// brokenLimit words a bound of the scenario's that a wait for the CPU can have broken: the
// most for a time, or the least for a rate.
func (d *diagnoser) brokenLimit() string {
	for _, e := range d.line.header.Expectations {
		metric, known := FindMetric(e.Metric)
		if !known || strings.HasPrefix(e.Metric, "projected.") {
			continue
		}
		unit := metric.Unit
		ofTime, ofRate := unit == Seconds && e.Max != nil, unit == PerSecond && e.Min != nil
		if !ofTime && !ofRate {
			continue
		}
		value, present := d.traffic.figuresFor(e).metrics[e.Metric]
		if present && (ofTime && value > *e.Max || ofRate && value < *e.Min) {
			return fmt.Sprintf("%s was %s, beyond its limit", e.Metric, unit.Format(value))
		}
	}
	return ""
}

// slowOnOurSide says whether the harness's own waits can be half of the latency. Nothing else
// counts when the members are not processes of the run's: they may be the very "others".
func (d *diagnoser) slowOnOurSide() bool {
	latency := d.traffic.total(wholeRun).latency()
	return latency.count > 0 &&
		(d.traffic.harmfulLag(latency) != "" || latency.quantile(500) <= wakeupsPerRequest*d.wakeupDelay(nil, d.watched))
}

// local says whether the members are processes that the run started on its own machine.
func (t *timeline) local() bool { return !t.remote() && t.cluster.Target != "kind" }
