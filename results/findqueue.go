package results

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// ownQueue splits a workload's latency into the wait for its own earlier operations, and
// the time that each then took.
type ownQueue struct {
	// waits has every measured operation, and queued the time taken by those that waited.
	waits, queued distribution
	// slowest is the most that any took, and busy what all took together.
	slowest, busy time.Duration
	// first and last span the measured operations.
	first, last time.Duration
	// quickest holds, for each kind, the few that took least in the whole load, in order.
	quickest map[string][]time.Duration
}

// fewQuickest leaves out the operations that came before a fault at the start was in force.
const fewQuickest = 10

func (o *ownQueue) add(op *history.Operation, measured bool) {
	took := op.Time - op.Started
	o.slowest = max(o.slowest, took)
	if few := o.quickest[op.Kind]; op.Ending == history.Completed && (len(few) < fewQuickest || took < few[len(few)-1]) {
		i, _ := slices.BinarySearch(few, took)
		few = slices.Insert(few, i, took)
		o.quickest[op.Kind] = few[:min(len(few), fewQuickest)]
	}
	if !measured || !CountsInLatency(op) {
		return
	}
	if o.waits.count == 0 {
		o.first = op.Due
	}
	o.last, o.busy = max(o.last, op.Time), o.busy+took
	if !op.Queued {
		o.waits.add(0)
		return
	}
	if o.waits.add(op.Started - op.Due); op.Ending == history.Completed {
		o.queued.add(took)
	}
}

// unloaded is what the slowest common kind of operation took at best.
func (o *ownQueue) unloaded() (took time.Duration) {
	for _, few := range o.quickest {
		if len(few) == fewQuickest {
			took = max(took, few[fewQuickest-1])
		}
	}
	return took
}

func (o *ownQueue) inFlight() float64 { return shareOf(o.busy, o.last-o.first) }

const (
	// longWait is the p99 of the wait from which a queue matters.
	longWait = 50 * time.Millisecond
	// An etcd that has room answers within promptFactor times its best, or within promptAnswer
	// while it is given no more than fewInFlight operations at once.
	promptFactor, promptAnswer, fewInFlight = 4, 250 * time.Millisecond, 16
)

// selfQueued tells a queue of our own making from one behind an etcd that stalls or has no
// room left. A stall would have held one operation for as long as others waited.
func (d *diagnoser) selfQueued() {
	var inFlight float64
	for _, queue := range d.signals.queues {
		inFlight += queue.inFlight()
	}
	// A load that swamps the CPUs from its first moment never shows etcd at its best.
	sawBest := d.found(FindingMachineOverloaded) == nil && d.found(FindingHarnessOverloaded) == nil
	for _, w := range d.traffic.workloads {
		queue := d.signals.queues[w.Name]
		// A queue that stands empty most of the time limits no rate.
		if queue == nil || queue.queued.count == 0 || queue.inFlight() < 0.5 {
			continue
		}
		wait, took := queue.waits.quantile(990), queue.queued.quantile(500)
		prompt := sawBest && took <= promptFactor*queue.unloaded() || took <= promptAnswer && inFlight <= fewInFlight
		if wait < longWait || 2*wait < 3*queue.slowest || !prompt || d.membersUseMostCPUs() {
			continue
		}
		c := d.raise(FindingSelfQueued)
		c.workloads = append(c.workloads, w.Name)
		c.note("Operations of %s waited %s at p99 before they were sent, "+
			"and then took %s at the median and %s at worst, with %.1f in flight",
			w.Name, lengthOf(wait), lengthOf(took), lengthOf(queue.slowest), queue.inFlight())
		c.summary = fmt.Sprintf("The queue of %s, not etcd, was a limit: its operations waited for one another.",
			NamesOf(c.workloads...))
		c.remedy = "Operations on one object run in turn, and only so many large ones run at once. " +
			"Give the workload more objects, or split it into several."
	}
}

// membersUseMostCPUs says whether more operations at once would have found no CPU.
func (d *diagnoser) membersUseMostCPUs() bool {
	var used float64
	for _, m := range d.members {
		cpu, _ := m.growth(newWindow(d.watched), func(s *scrape) *float64 { return s.CPUSeconds })
		used += cpu
	}
	cpus := float64(d.line.header.Machine.CPUs)
	return !d.line.remote() && cpus > 0 && 2*used >= cpus*d.watched.length().Seconds()
}
