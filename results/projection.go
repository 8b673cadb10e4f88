package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

// Projection is where the database's size is heading, if the load goes on as measured.
type Projection struct {
	// Summary says it in a sentence.
	Summary string `json:"summary"`
	// QuotaIn is the seconds from the end of the load until the quota is reached, or
	// nil if that is not projected.
	QuotaIn *float64 `json:"quotaIn,omitempty"`
	// Level is the size at which the file stops growing, and LevelIn the seconds from
	// the end of the load until it is nearly there. Both are nil if it does not stop
	// below the quota.
	Level   *float64 `json:"level,omitempty"`
	LevelIn *float64 `json:"levelIn,omitempty"`
	// Assumes says what must stay true for it to hold.
	Assumes string `json:"assumes,omitempty"`
	// Curve starts at the end of the load, and has ten points for each tenfold of time.
	Curve []ProjectedSize `json:"curve,omitempty"`
}

// ProjectedSize is the size of the database file in bytes, so many seconds after the
// start of the load.
type ProjectedSize struct {
	Time float64 `json:"time"`
	Size float64 `json:"size"`
}

// project returns nil if there is too little to go by. It also sets the projection's
// metrics, and the other figures of the database as a whole.
func (t *traffic) project(m Metrics) *Projection {
	c := t.timeline.cluster
	if c == nil {
		return nil
	}
	if c.Preload != nil && c.Preload.Started > 0 {
		m["start-time"] = c.Preload.Started.Seconds()
	}
	if !t.volume.forecasted {
		t.volume.forecast, t.volume.forecasted = t.forecast(), true
	}
	f := t.volume.forecast
	if f == nil {
		return nil
	}
	p := f.project(float64(c.Quota))
	p.Assumes = t.assumptions()
	switch {
	case p.QuotaIn != nil:
		m["projected.db-size"], m["projected.quota-in"] = float64(c.Quota), *p.QuotaIn
	case p.Level != nil:
		m["projected.db-size"] = *p.Level
	}
	if c.Quota > 0 {
		m["projected.quota-used"] = m["projected.db-size"] / float64(c.Quota)
	}
	return p
}

// project takes a quota of zero for one that is not known.
func (f *forecast) project(quota float64) *Projection {
	p, horizon, trend := &Projection{}, f.settled(), f.trend()
	if trend > 0 && quota > 0 {
		for f.sizeAt(horizon) < quota {
			horizon *= 2
		}
	}
	switch size := f.sizeAt(horizon); {
	case quota > 0 && size >= quota:
		horizon = f.reaches(quota, horizon)
		p.QuotaIn = new(horizon - f.end)
		p.Summary = fmt.Sprintf("The database is projected to reach its quota of %s in about %s.", Bytes.Format(quota), roughly(*p.QuotaIn))
	case trend > 0:
		p.Summary = fmt.Sprintf("The database is projected to keep growing, in the long run by %s.", BytesPerSecond.Format(trend))
	default:
		const nearly = 0.98
		p.Level, p.LevelIn = &size, new(f.reaches(nearly*size, horizon)-f.end)
		p.Summary = "The database is projected to stay at " + Bytes.Format(size)
		if *p.LevelIn > 0 {
			p.Summary = fmt.Sprintf("In about %s, the database is projected to level off at %s", roughly(*p.LevelIn), Bytes.Format(size))
		}
		if quota > 0 {
			p.Summary += fmt.Sprintf(", which is %s of its quota", Ratio.format(size/quota, 2))
		}
		p.Summary += "."
	}
	const leastSteps, mostSteps = 20, 80
	for step := 0; step <= mostSteps; step++ {
		at := f.end * math.Pow(10, float64(step)/10)
		size := f.sizeAt(at)
		if quota > 0 {
			size = min(size, max(quota, f.size))
		}
		p.Curve = append(p.Curve, ProjectedSize{at, math.Round(size)})
		if step >= leastSteps && at >= horizon {
			break
		}
	}
	return p
}

// roughly writes a time no more exactly than it is known.
func roughly(seconds float64) string {
	const minute, hour, day, year = 60, 3600, 86400, 365 * 86400
	switch {
	case seconds >= 2*year:
		return words.Number(seconds/year, 2) + " years"
	case seconds >= 2*day:
		return words.Number(seconds/day, 2) + " days"
	case seconds >= 2*hour:
		return words.Number(seconds/hour, 2) + " hours"
	case seconds >= 2*minute:
		return words.Number(seconds/minute, 2) + " minutes"
	}
	return words.Number(math.Ceil(seconds), 2) + "s"
}

func (t *traffic) assumptions() string {
	c := t.timeline.cluster
	parts := []string{"the workloads that ran to the end go on as measured", "nothing is compacted"}
	if c.Compaction > 0 {
		parts[1] = "the API servers compact every " + units.FormatDuration(c.Compaction)
	}
	for _, w := range t.workloads {
		ttl, objects := w.TTL, "objects"
		if plane := t.timeline.controlPlane; ttl > 0 && w.viaAPI() && plane != nil {
			ttl = plane.EventTTL
		}
		if w.Heartbeat != "" {
			objects = "events"
		}
		if ttl > 0 {
			parts = append(parts, fmt.Sprintf("the %s of %s expire after %s", objects, w.Name, units.FormatDuration(ttl)))
		}
	}
	if c.Preload != nil || c.Shared {
		parts = append(parts, "what else the database holds stays")
	}
	return "It assumes that " + strings.Join(parts, ", ") + ", and nobody defragments."
}

const (
	// shortestBasis is the least that a workload must have been measured for.
	shortestBasis = time.Second
	// mostErrors is the share of failed writes beyond which the measured rate is not the load's.
	mostErrors = 0.05
	// A fit beyond these means that something else is filling or emptying the database.
	leastScale, mostScale = 0.6, 1.7
)

// forecast fits the model to the run, and returns nil if it does not describe the run.
func (t *traffic) forecast() *forecast {
	line := t.timeline
	c := line.cluster
	// Somebody else's compactions follow a schedule that is not known.
	if c.AutoCompacts || line.remote() && c.Preload == nil && c.Compaction == 0 || line.measured.length() < shortestBasis {
		return nil
	}
	for _, f := range line.faults {
		if len(f.rounds) > 0 && slices.Contains([]string{"compact", "delete", "restore"}, f.kind) {
			return nil
		}
	}
	samples := t.fullestMember()
	if len(samples) < 3 || slices.ContainsFunc(samples, func(s status) bool { return len(s.Alarms) > 0 }) {
		return nil
	}
	last := samples[len(samples)-1]
	compacting, lead, known := t.compacting()
	if !known {
		return nil
	}
	f := &forecast{interval: c.Compaction.Seconds(), lead: lead, end: line.seconds(line.load.end), size: float64(last.DBSize)}
	for _, w := range t.workloads {
		s, fits := t.sourceOf(w)
		if !fits {
			return nil
		}
		f.sources = append(f.sources, s)
	}
	if probes := t.volume.byWorkload[""]; probes != nil {
		// They end with the run.
		f.sources = append(f.sources, newSource(probes, 0, false, f.end))
	}

	if last.DBSize > samples[0].DBSize {
		most := slices.MaxFunc(samples, func(a, b status) int { return cmp.Compare(a.DBInUse, b.DBInUse) })
		f.slack = max(f.size-float64(most.DBInUse), 0)
	}

	breaks := slices.Clone(compacting)
	for r := range line.rounds {
		breaks = append(breaks, span{r.start, r.end + compactionTakes})
	}
	unsettled := newWindow(breaks...)
	if f.calibrate(samples, line.load.start, unsettled); f.scale < leastScale || f.scale > mostScale {
		return nil
	}
	// During a compaction, it is not known how much of it is done.
	anchor := last
	for _, s := range slices.Backward(samples) {
		if !compacting.contains(s.time) {
			anchor = s
			break
		}
	}
	at := line.seconds(anchor.time)
	f.inUse = float64(anchor.DBInUse) + f.scale*(f.stored(f.end, f.ticks(f.end))-f.stored(at, f.ticks(at)))
	return f
}

// compactionTakes is how long the use may go on falling after a compaction was asked for.
const compactionTakes = 700 * time.Millisecond

// fullestMember gives the samples of the load from the member that has the most in use,
// among those that answered to the end.
func (t *traffic) fullestMember() []status {
	var fullest []status
	for _, m := range t.timeline.everyMember() {
		o := t.timeline.samples[m.Name]
		if o == nil {
			continue
		}
		samples := slices.DeleteFunc(slices.Clone(o.statuses), func(s status) bool { return !t.timeline.load.contains(s.time) || s.DBInUse <= 0 })
		if last := len(samples) - 1; last >= 0 && t.timeline.load.end-samples[last].time < 2*time.Second &&
			(fullest == nil || samples[last].DBInUse > fullest[len(fullest)-1].DBInUse) {
			fullest = samples
		}
	}
	return fullest
}

// sourceOf reports false for a workload whose future cannot be told from its past.
func (t *traffic) sourceOf(w *workload) (source, bool) {
	line, sum := t.timeline, &w.tallies[wholeRun]
	end, written := line.seconds(line.load.end), t.volume.byWorkload[w.Name]
	lasts := w.active.end >= line.load.end
	if lasts && w.everDue.all == 0 && (w.Rate > 0 || w.Growth == nil) {
		// Its first operation is yet to come, and may be a write of any size.
		return source{}, false
	}
	if written == nil {
		// It only reads, unless none of its writes got through.
		return newSource(&volume{}, 0, false, end), w.everDue.writes == 0
	}
	goesOn := lasts && w.everDue.writes > 0
	if w.Growth == nil {
		// With no plan to go by, all that it wrote is taken to stay.
		return newSource(written, 1, w.TTL > 0, end), !goesOn
	}
	s := newSource(written, *w.Growth, w.TTL > 0, end)
	if !goesOn {
		return s, true
	}
	// A cluster that fell behind must not seem to fill more slowly, so an open loop has
	// the rate at which its writes came due.
	basis, bytes := w.active, s.writtenBy(end)+written.late
	if w.Clients > 0 {
		basis.start = max(basis.start, line.measured.start)
		bytes = s.writtenBy(end) - s.writtenBy(line.seconds(basis.start))
	}
	s.rate = bytes / basis.length().Seconds()
	if w.Rate > 0 && written.operations > 0 {
		// A history that was cut off has no record of the backlog.
		s.rate = bytes / written.operations * w.Rate
	}
	return s, s.rate > 0 && basis.length() >= shortestBasis && float64(sum.errors) <= mostErrors*float64(sum.due.all)
}
