package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// notices says what limits the meaning of the figures: first what the run noted,
// then what its traffic shows.
func (t *traffic) notices() []Notice {
	line, notices := t.timeline, []Notice{}
	note := func(id, summary string) {
		if notice := (Notice{id, summary}); !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	for _, n := range line.notices {
		note(n.ID, n.Text)
	}
	for _, w := range t.workloads {
		sum := &w.tallies[wholeRun]
		if w.Clients > 0 {
			note("closed-loop", fmt.Sprintf(
				"%s ran closed-loop (clients: %d). It sends less when etcd is slow, so its latency hides stalls.", w.Name, w.Clients))
		}
		if sum.due.all > 0 && sum.completed.count == 0 && len(t.workloads) > 1 {
			note("no-success", fmt.Sprintf("No operation of %s succeeded.", w.Name))
		}
		if sum.waitedForItself() {
			note("self-queued", fmt.Sprintf(
				"Most of the latency of %s is the wait for its own earlier operations: no request took over %s. "+
					"Operations on one object run in turn, so it may have too few objects for its rate.",
				w.Name, Seconds.Format(sum.service.quantile(1000).Seconds())))
		}
	}
	for i, f := range line.faults {
		if window := t.windows[i+1]; window.length() >= time.Second/2 && t.total(i+1).due.all == 0 {
			note("idle-fault", fmt.Sprintf("No operation came due during the fault %q, so the clients' figures say nothing of it.", f.name))
		}
	}
	if restores := t.checked.Restores; len(restores) > 0 && restores[0].Partial {
		note("api-unchecked", "No call through the API was checked after the restore, and stale watchers were not counted. "+
			"Kubernetes promises nothing of API servers that outlive one.")
	}
	if alarms := line.alarms(); len(alarms) > 0 {
		note("alarm", "etcd raised the alarm "+strings.Join(alarms, " and ")+", and refuses writes while one is active.")
	}
	return notices
}

// waitedForItself says whether the typical operation took far longer than even the
// slowest request. A stall of etcd's would have held a request for as long.
func (t *tally) waitedForItself() bool {
	if t.completed.count == 0 || t.service.count == 0 {
		return false
	}
	typical := t.completed.quantile(500)
	return 2*t.queued > t.due.all && typical >= 50*time.Millisecond && typical > 2*t.service.quantile(1000)
}

func (t *timeline) alarms() []string {
	var alarms []string
	for _, s := range t.statuses {
		if len(s.Alarms) > 0 {
			alarms = union(alarms, s.Alarms)
		}
	}
	return alarms
}

// errorCounts counts the measured operations that failed, by their message.
type errorCounts map[string]int64

// maxMessages bounds memory, since a message may hold a port or a size.
const maxMessages = 1000

func (c errorCounts) add(op *history.Operation) {
	if message := cmp.Or(op.Error, string(op.Ending)); c[message] > 0 || len(c) < maxMessages {
		c[message]++
	}
}

func (c errorCounts) commonest() []ErrorCount {
	counts := []ErrorCount{}
	for _, message := range slices.Sorted(maps.Keys(c)) {
		counts = append(counts, ErrorCount{message, c[message]})
	}
	slices.SortStableFunc(counts, func(a, b ErrorCount) int { return cmp.Compare(b.Count, a.Count) })
	return counts[:min(len(counts), 10)]
}
