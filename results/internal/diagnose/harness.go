package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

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
	run := d.run
	if run.Lag.Count == 0 || latency.Count == 0 {
		return ""
	}
	for _, q := range harmfulLags {
		if lag, all := run.Lag.Quantile(q.perMille), latency.Quantile(q.perMille); lag >= q.least && 2*lag >= all {
			return fmt.Sprintf("it started operations %s late %s, where latency is %s",
				lengthOf(lag), q.where, lengthOf(all))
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
	if cost := d.line.HarnessCost(); cost.Covered > 0 {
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
	c, who := d.raise(FindingHarnessOverloaded), "etcdbench, not etcd,"
	c.remedy = "The figures understate etcd; lower the rate or use a less busy machine."
	if d.line.ControlPlane != nil {
		who = "etcdbench, on CPUs that it shares with real API servers,"
		c.remedy = "The figures understate etcd and the API servers; lower the rate or use a machine with more CPUs."
	}
	c.summary = who + " was a limit: " + strings.Join(signs, "; ") + "."
	c.note("etcdbench used %s of CPU time in %s, and started operations up to %s late",
		lengthOf(d.line.HarnessCost().CPU), lengthOf(d.line.Measured.Length()), lengthOf(run.Lag.Longest))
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
