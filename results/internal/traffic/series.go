package traffic

import (
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// Second is one step of a series: a second, or more in a load of over an hour. The last of a
// series takes what is left of the window, which is about a second in any load.
type Second struct {
	Start  float64 `json:"start"`
	Length float64 `json:"length"`
	// Offered counts the operations that came due in it, and Errors those of them
	// that did not succeed. Achieved counts those that succeeded in it.
	Offered  int64 `json:"offered"`
	Achieved int64 `json:"achieved"`
	Errors   int64 `json:"errors"`
	// Latency covers the operations that came due in it.
	Latency *Quantiles `json:"latency,omitempty"`
	// Worst is set in a step of several seconds.
	Worst *WorstSecond `json:"worst,omitempty"`
}

// WorstSecond keeps a long step from averaging a bad second away. Each count may be of another second.
type WorstSecond struct {
	// Offered and Errors are the most in one second, and Achieved the fewest.
	Offered  int64 `json:"offered"`
	Achieved int64 `json:"achieved"`
	Errors   int64 `json:"errors"`
	// AllFailed says that in some second every operation that came due failed.
	AllFailed bool `json:"allFailed,omitempty"`
}

// A frame cuts the measured window into seconds, and those into steps.
type frame struct {
	window timeline.Span
	// The last of the seconds is a step of its own, and each other step has up to perStep.
	seconds, steps, perStep int
}

// A long run has at most mostSteps, and fewer if its workloads would together have over
// mostHistograms. Each of those has about a hundred buckets for each doubling, not a thousand.
const (
	leastSteps, mostSteps, mostHistograms = 144, 720, 1440
	coarseBucket                          = 7
)

// newFrame rounds the window to whole seconds, so that the moment by which a load
// overruns its duration does not become a step of its own.
func newFrame(line *timeline.Timeline) frame {
	f := frame{window: line.Measured, perStep: 1}
	// A history from after the fact has no traffic, and may cover years.
	if f.window.Length() == 0 || line.Hindsight() {
		return f
	}
	f.seconds = max(int(f.window.Length().Round(time.Second)/time.Second), 1)
	if line.Long() {
		steps := min(max(mostHistograms/max(len(line.Header.Workloads), 1), leastSteps), mostSteps)
		// A round length lines up with a chart's steps.
		const round = 10
		f.perStep = (f.seconds + steps*round - 1) / (steps * round) * round
	}
	f.steps = f.stepOf(f.seconds-1) + 1
	return f
}

func (f frame) secondOf(t time.Duration) int {
	return min(int((t-f.window.Start)/time.Second), f.seconds-1)
}

func (f frame) stepOf(second int) int {
	if second == f.seconds-1 {
		second += f.perStep - 1
	}
	return int(uint32(second) / uint32(f.perStep))
}

// secondsOf gives the first second of a step, and that of the next.
func (f frame) secondsOf(step int) (first, end int) {
	if step == f.steps-1 {
		return f.seconds - 1, f.seconds
	}
	return step * f.perStep, min((step+1)*f.perStep, f.seconds-1)
}

// Span is the time of a step.
func (f frame) Span(step int) timeline.Span {
	first, end := f.secondsOf(step)
	s := timeline.Between(f.window.Start+time.Duration(first)*time.Second, f.window.Start+time.Duration(end)*time.Second)
	if step == f.steps-1 {
		s.End = f.window.End
	}
	return s
}

// StepLength is that of most steps of a series.
func (t *Traffic) StepLength() time.Duration { return time.Duration(t.frame.perStep) * time.Second }

// series adds up one workload's operations in the measured window.
type series struct {
	frame
	// counts has each second up to the last with an operation, which may be far short of the plan.
	counts []secondCounts
	Steps  []step
	// packed counts the steps that were packed once the run had left them behind.
	packed int
}

type secondCounts struct{ offered, achieved, errors uint32 }

type step struct{ Latency Distribution }

func newSeries(f frame) *series { return &series{frame: f, Steps: make([]step, f.steps)} }

func (s *series) countsOf(second int) *secondCounts {
	if missing := second + 1 - len(s.counts); missing > 0 {
		s.counts = append(s.counts, make([]secondCounts, missing)...)
	}
	return &s.counts[second]
}

func (s *series) add(op *history.Operation) {
	if op.Ending == history.Completed && s.window.Contains(op.Time) {
		s.countsOf(s.secondOf(op.Time)).achieved++
	}
	if !s.window.Contains(op.Due) {
		return
	}
	second := s.secondOf(op.Due)
	s.countsOf(second).offered++
	if op.Ending != history.Completed {
		s.counts[second].errors++
	}
	if !CountsInLatency(op) {
		return
	}
	step, took := s.stepOf(second), op.Time-op.Due
	bucket := bucketOf(took)
	if s.perStep > 1 {
		bucket |= coarseBucket
	}
	s.Steps[step].Latency.addTo(bucket, took, 1)
	for ; s.packed < step-2; s.packed++ {
		s.Steps[s.packed].Latency.pack()
	}
}

// Seconds adds up the series of some workloads. Callers share that of all, and must not change it.
func (t *Traffic) Seconds(workloads ...*Workload) []Second {
	if !slices.Equal(workloads, t.Workloads) {
		return t.addSeconds(workloads)
	}
	if t.allSeconds == nil {
		t.allSeconds = t.addSeconds(workloads)
	}
	return t.allSeconds
}

func (t *Traffic) addSeconds(workloads []*Workload) []Second {
	all := make([]Second, t.frame.steps)
	for i := range all {
		out, span := &all[i], t.frame.Span(i)
		out.Start = t.Timeline.Seconds(span.Start)
		out.Length = span.Length().Seconds()
		var latency Distribution
		for _, w := range workloads {
			latency.Merge(&w.Series.Steps[i].Latency)
		}
		out.Latency = latency.quantiles()
		first, end := t.frame.secondsOf(i)
		if end-first > 1 {
			out.Worst = &WorstSecond{Achieved: math.MaxInt64}
		}
		for second := first; second < end; second++ {
			out.add(second, workloads)
		}
	}
	return all
}

// add counts one of the step's seconds.
func (s *Second) add(second int, workloads []*Workload) {
	var offered, achieved, errors int64
	for _, w := range workloads {
		if counts := w.Series.counts; second < len(counts) {
			offered += int64(counts[second].offered)
			achieved += int64(counts[second].achieved)
			errors += int64(counts[second].errors)
		}
	}
	s.Offered += offered
	s.Achieved += achieved
	s.Errors += errors
	if w := s.Worst; w != nil {
		*w = WorstSecond{
			Offered: max(w.Offered, offered), Achieved: min(w.Achieved, achieved), Errors: max(w.Errors, errors),
			AllFailed: w.AllFailed || offered > 0 && errors == offered,
		}
	}
}
