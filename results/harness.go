package results

import (
	"fmt"
	"strings"
	"time"
)

// harnessCost is what etcdbench itself used in the measured window.
type harnessCost struct {
	// covered is the time that the readings span.
	covered, cpu, stalled time.Duration
	resident              int64
}

func (t *timeline) harnessCost() harnessCost {
	var cost harnessCost
	w := newWindow(t.measured)
	for i := 1; i < len(t.usage); i++ {
		if before, after := t.usage[i-1], t.usage[i]; w.covers(before.Time, after.Time) {
			cost.covered += after.Time - before.Time
			cost.cpu += after.CPU - before.CPU
			cost.stalled += after.Stalled - before.Stalled
			cost.resident = max(cost.resident, before.Resident, after.Resident)
		}
	}
	return cost
}

func (t *traffic) reportHarness(m Metrics) {
	t.timeline.reportMachine(m)
	cost := t.timeline.harnessCost()
	if cost.covered > 0 {
		m["harness.cpu"] = cost.cpu.Seconds()
	}
	if cost.resident > 0 {
		m["harness.memory.max"] = float64(cost.resident)
	}
	if t.lag.count > 0 {
		m["harness.lag.p99"] = t.lag.quantile(990).Seconds()
	}
}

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
func (t *traffic) harmfulLag(latency *distribution) string {
	if t.lag.count == 0 || latency.count == 0 {
		return ""
	}
	for _, q := range harmfulLags {
		if lag, all := t.lag.quantile(q.perMille), latency.quantile(q.perMille); lag >= q.least && 2*lag >= all {
			return fmt.Sprintf("it started operations %s late %s, where latency is %s",
				lengthOf(lag), q.where, lengthOf(all))
		}
	}
	return ""
}

func (d *diagnoser) harnessOverloaded() {
	t := d.traffic
	if len(t.workloads) == 0 {
		return
	}
	var signs []string
	if lag := t.harmfulLag(t.total(wholeRun).latency()); lag != "" {
		signs = append(signs, lag)
	}
	if late := t.signals.lateDrop; late >= harmfulDrop {
		signs = append(signs, "it fell "+lengthOf(late)+" behind the schedule even in dropping operations")
	}
	if cost := t.timeline.harnessCost(); cost.covered > 0 {
		if cost.stalled.Seconds() >= harmfulStall*cost.covered.Seconds() {
			signs = append(signs, "writing the history held up the load for "+Seconds.Format(cost.stalled.Seconds()))
		}
		cpus := t.timeline.header.Machine.CPUs
		if merge := t.timeline.header.Merge; merge != nil {
			cpus *= len(merge.Shards)
		}
		if share := cost.cpu.Seconds() / cost.covered.Seconds() / float64(cpus); cpus > 0 && share >= harmfulCPU {
			signs = append(signs, "it used "+Ratio.Format(share)+" of the machine's CPU time")
		}
	}
	if len(signs) == 0 {
		return
	}
	c, who := d.raise(FindingHarnessOverloaded), "etcdbench, not etcd,"
	c.remedy = "The figures understate etcd; lower the rate or use a less busy machine."
	if t.timeline.controlPlane != nil {
		who = "etcdbench, on CPUs that it shares with real API servers,"
		c.remedy = "The figures understate etcd and the API servers; lower the rate or use a machine with more CPUs."
	}
	c.summary = who + " was a limit: " + strings.Join(signs, "; ") + "."
	c.note("etcdbench used %s of CPU time in %s, and started operations up to %s late",
		lengthOf(t.timeline.harnessCost().cpu), lengthOf(t.timeline.measured.length()), lengthOf(t.lag.longest))
	// Members on the same machine were short of the same CPUs.
	if !t.timeline.remote() && (len(signs) > 1 || max(t.lag.longest, t.signals.lateDrop) >= lateEvent/2) {
		c.slows = newWindow(t.timeline.measured)
	}
}
