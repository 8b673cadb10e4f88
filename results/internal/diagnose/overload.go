package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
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
func (d *Diagnoser) wakeupDelay(m *member, s timeline.Span) (delay time.Duration) {
	// withheldDelay stands in for the run queue when all CPU time is stolen or throttled.
	const withheldDelay = 5 * time.Millisecond
	if !d.contended.Overlaps(s) {
		return 0
	}
	var harness history.Scheduling
	for _, in := range d.host.During(s) {
		harness.Add(in.Harness)
		delay = max(delay, time.Duration(in.Withheld()*float64(withheldDelay)))
	}
	mean := func(sum history.Scheduling) time.Duration { return sum.Waited / time.Duration(max(sum.Slices, 1)) }
	for _, member := range d.members {
		if m == nil || m == member {
			sum, _ := member.Scheduled(s)
			delay = max(delay, mean(sum))
		}
	}
	return max(delay, mean(harness))
}

// memberDelay is wakeupDelay for what a member times itself, which our machine can touch
// only if the member runs on it.
func (d *Diagnoser) memberDelay(m *member, s timeline.Span) time.Duration {
	if d.line.Remote() {
		return 0
	}
	return d.wakeupDelay(m, s)
}

// inRunQueue says whether a member spent s waiting for the CPUs of a contended machine.
func (d *Diagnoser) inRunQueue(m *member, s timeline.Span) bool {
	threads, known := m.Runnable(s)
	throttled := slices.ContainsFunc(d.host.During(s), func(in timeline.HostInterval) bool {
		return in.Withheld() >= timeline.WithheldCPU
	})
	return known && d.contended.Overlaps(s) && (threads >= 1 || throttled && s.Length() < timeline.LeastScrapeSilence)
}

// An open-loop workload is slow from these latencies on, whatever the scenario expects.
const slowMedian, slowP99 = 100 * time.Millisecond, 500 * time.Millisecond

// machineOverloaded needs both a contended machine and a load that suffered, at times when no
// cause that was found before can have slowed it.
func (d *Diagnoser) machineOverloaded() {
	if len(d.host) == 0 {
		// If nothing was slow, the machine limited nothing, whoever used it.
		d.hostGap = unless(d.slowLoad(func(timeline.Span) bool { return true }) == "" && d.brokenLimit() == "",
			"the load was slow, and the history does not say who used the machine's CPUs")
		return
	}
	when := d.whenever(time.Second, func(at time.Duration) bool {
		return d.leftToMachine(timeline.Between(at, at+time.Second).Within(d.watched))
	})
	if len(when) == 0 {
		return
	}
	effect := d.slowLoad(func(s timeline.Span) bool { return when.Covers(s.Start, s.End) })
	if 2*when.Length() >= d.watched.Length() && !slices.ContainsFunc(d.causes, (*cause).slowed) {
		effect = cmp.Or(effect, d.brokenLimit())
	}
	if effect == "" || !d.line.Local() && !d.slowOnOurSide() {
		return
	}

	sum := d.host.Total(when)
	consumer, remedy := mainConsumer(sum)
	c := d.raise(findingMachineOverloaded)
	c.slows = when
	c.summary = fmt.Sprintf("This machine, not etcd, was a limit: %s.", consumer)
	c.remedy = "The figures understate etcd. " + remedy
	c.note("The CPUs were contended %s, and %s", d.over(when), effect)
	c.note("etcdbench waited %s for a CPU, and ran for %s", lengthOf(sum.Harness.Waited), lengthOf(sum.Harness.Ran))
	var members history.Scheduling
	var slowSyncs []string
	for _, m := range d.members {
		for _, s := range when {
			one, _ := m.Scheduled(s)
			members.Add(one)
		}
		if m.diskGap == diskOrCPU {
			slowSyncs = append(slowSyncs, m.Name)
		}
	}
	if members.Ran > 0 {
		c.note("The members waited %s, and ran for %s", lengthOf(members.Waited), lengthOf(members.Ran))
	}
	if len(slowSyncs) > 0 {
		c.explains("the syncs of %s were slow", NamesOf(slowSyncs...))
	}
}

// mainConsumer says what took most of the CPUs, and what to do about it.
func mainConsumer(in timeline.HostInterval) (what, remedy string) {
	others, stolen := timeline.ShareOf(in.Others, in.Capacity), timeline.ShareOf(in.Stolen, in.Capacity)
	switch throttled := timeline.ShareOf(in.Throttled, in.Length()); {
	case throttled >= timeline.WithheldCPU:
		return "a cgroup's CPU limit held the run for " + metrics.Ratio.Format(throttled) + " of the time",
			"Raise or lift the CPU limit of the container."
	case stolen > others:
		return "the hypervisor took " + metrics.Ratio.Format(stolen) + " of its CPU time",
			"Use a machine with dedicated CPUs."
	}
	return "other processes took " + metrics.Ratio.Format(others) + " of its CPU time",
		"Stop the other work, or run on a machine that has none."
}

// leftToMachine says whether a second was contended, with no other cause at work. Members that
// were late even for pings were short of CPU whatever their disks and links did.
func (d *Diagnoser) leftToMachine(second timeline.Span) bool {
	if !d.contended.Covers(second.Start, second.End) {
		return false
	}
	around := second.Widened(grace, grace)
	late := slices.ContainsFunc(d.members, func(m *member) bool { return m.contended.Overlaps(second) })
	for _, c := range d.causes {
		stopped := c.stops.Overlaps(around) && (!c.has(causeUnknown) || !late)
		slowed := c.slows.Overlaps(around) && (c.has(lacksCPU) || !late)
		if stopped || slowed {
			return false
		}
	}
	elected := slices.ContainsFunc(d.elections, func(e timeline.Election) bool { return around.Overlaps(e.Span) })
	return late || !elected
}

// slowLoad words how a workload suffered in the seconds that count, and is empty if none did.
func (d *Diagnoser) slowLoad(counts func(second timeline.Span) bool) string {
	for _, w := range d.run.Workloads {
		var latency traffic.Distribution
		for i := range w.Series.Steps {
			if counts(w.Series.Span(i)) {
				latency.Merge(&w.Series.Steps[i].Latency)
			}
		}
		switch {
		case latency.Count == 0:
		case w.Clients > 0:
			return w.Name + " ran closed-loop, so that each wait cost it throughput"
		case latency.Quantile(500) >= slowMedian || latency.Quantile(990) >= slowP99:
			return fmt.Sprintf("the latency of %s was %s at the median and %s at p99",
				w.Name, lengthOf(latency.Quantile(500)), lengthOf(latency.Quantile(990)))
		}
	}
	return ""
}

// brokenLimit words a bound of the scenario's that a wait for the CPU can have broken: the
// most for a time, or the least for a rate.
func (d *Diagnoser) brokenLimit() string {
	for _, e := range d.line.Header.Expectations {
		if strings.HasPrefix(e.Metric, "projected.") {
			continue
		}
		unit := metrics.Find(e.Metric).Unit
		ofTime, ofRate := unit == metrics.Seconds && e.Max != nil, unit == metrics.PerSecond && e.Min != nil
		if !ofTime && !ofRate {
			continue
		}
		value, present := d.run.FiguresFor(e).Metrics[e.Metric]
		if present && (ofTime && value > *e.Max || ofRate && value < *e.Min) {
			return fmt.Sprintf("%s was %s, beyond its limit", e.Metric, unit.Format(value))
		}
	}
	return ""
}

// slowOnOurSide says whether the harness's own waits can be half of the latency. Nothing else
// counts when the members are not processes of the run's: they may be the very "others".
func (d *Diagnoser) slowOnOurSide() bool {
	latency := d.run.Total(traffic.WholeRun).Latency()
	return latency.Count > 0 &&
		(d.harmfulLag(latency) != "" || latency.Quantile(500) <= wakeupsPerRequest*d.wakeupDelay(nil, d.watched))
}

func needHost(d *Diagnoser) gap { return cmp.Or(needLag(d), d.hostGap) }

// harmfulLags gives the least lag that matters at each quantile. Less is the
// ordinary jitter of a busy machine.
var harmfulLags = []struct {
	where    string
	perMille int64
	least    time.Duration
}{
	{"at the median", 500, 5 * time.Millisecond},
	{"at p99", 990, 25 * time.Millisecond},
	{"at worst", 1000, 500 * time.Millisecond},
}

const (
	// harmfulStall is the share of the time that the history may hold up the load.
	harmfulStall = 0.01
	// harmfulDrop is how late an operation may be dropped, which takes no waiting for etcd.
	harmfulDrop = 2 * time.Second
	// harmfulCPU is the share of all the machine's CPUs at which the harness has no more.
	harmfulCPU = 0.85
)

// harmfulLag words the lag if it is half of the latency, and is otherwise empty.
func (d *Diagnoser) harmfulLag(latency *traffic.Distribution) string {
	if d.run.Lag.Count == 0 || latency.Count == 0 {
		return ""
	}
	for _, q := range harmfulLags {
		if lag, all := d.run.Lag.Quantile(q.perMille), latency.Quantile(q.perMille); lag >= q.least && 2*lag >= all {
			return fmt.Sprintf("it started operations %s late %s, where latency is %s", lengthOf(lag), q.where, lengthOf(all))
		}
	}
	return ""
}

func (d *Diagnoser) harnessOverloaded() {
	run := d.run
	if len(run.Workloads) == 0 {
		return
	}
	var signs []string
	if lag := d.harmfulLag(run.Total(traffic.WholeRun).Latency()); lag != "" {
		signs = append(signs, lag)
	}
	if late := run.Signals.LateDrop; late >= harmfulDrop {
		signs = append(signs, "it fell "+lengthOf(late)+" behind the schedule even in dropping operations")
	}
	cost := d.line.HarnessCost()
	if cost.Covered > 0 {
		if cost.Stalled.Seconds() >= harmfulStall*cost.Covered.Seconds() {
			signs = append(signs, "writing the history held up the load for "+metrics.Seconds.Format(cost.Stalled.Seconds()))
		}
		cpus := d.line.Header.Machine.CPUs
		if merge := d.line.Header.Merge; merge != nil {
			cpus *= len(merge.Shards)
		}
		if share := cost.CPU.Seconds() / cost.Covered.Seconds() / float64(cpus); cpus > 0 && share >= harmfulCPU {
			signs = append(signs, "it used "+metrics.Ratio.Format(share)+" of the machine's CPU time")
		}
	}
	if len(signs) == 0 {
		return
	}
	c, who := d.raise(findingHarnessOverloaded), "etcdbench, not etcd,"
	c.remedy = "The figures understate etcd; lower the rate or use a less busy machine."
	if d.line.ControlPlane != nil {
		who = "etcdbench, on CPUs that it shares with real API servers,"
		c.remedy = "The figures understate etcd and the API servers; lower the rate or use a machine with more CPUs."
	}
	c.summary = who + " was a limit: " + strings.Join(signs, "; ") + "."
	c.note("etcdbench used %s of CPU time in %s, and started operations up to %s late",
		lengthOf(cost.CPU), lengthOf(d.line.Measured.Length()), lengthOf(run.Lag.Longest))
	// Members on the same machine were short of the same CPUs.
	if !d.line.Remote() && (len(signs) > 1 || max(run.Lag.Longest, run.Signals.LateDrop) >= traffic.LateEvent/2) {
		c.slows = timeline.NewWindow(d.line.Measured)
	}
}

func needLag(d *Diagnoser) gap {
	if len(d.run.Workloads) == 0 {
		return inapplicable
	}
	due := slices.ContainsFunc(d.run.Workloads, func(w *traffic.Workload) bool { return w.Tallies[traffic.WholeRun].Due.All > 0 })
	return unless(due, "no operation came due")
}
