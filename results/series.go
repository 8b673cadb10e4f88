package results

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// series adds up operations for each second of the measured window.
type series struct {
	window span
	steps  []step
}

type step struct {
	offered, achieved, errors int64
	latency                   distribution
}

// newSeries rounds the window to whole seconds, so that the moment by which a load
// overruns its duration does not become a step of its own.
func newSeries(window span) *series {
	s := &series{window: window}
	if window.length() > 0 {
		s.steps = make([]step, max(int(window.length().Round(time.Second)/time.Second), 1))
	}
	return s
}

func (s *series) at(t time.Duration) *step {
	return &s.steps[min(int((t-s.window.start)/time.Second), len(s.steps)-1)]
}

func (s *series) span(i int) span {
	start := s.window.start + time.Duration(i)*time.Second
	if i == len(s.steps)-1 {
		return span{start, s.window.end}
	}
	return span{start, start + time.Second}
}

func (s *series) add(op *history.Operation) {
	if op.Ending == history.Completed && s.window.contains(op.Time) {
		s.at(op.Time).achieved++
	}
	if !s.window.contains(op.Due) {
		return
	}
	due := s.at(op.Due)
	due.offered++
	if op.Ending != history.Completed {
		due.errors++
	}
	if CountsInLatency(op) {
		due.latency.add(op.Time - op.Due)
	}
}

// secondsOf adds up series of the measured window.
func secondsOf(line *timeline, parts ...*series) []Second {
	frame := newSeries(line.measured)
	seconds := make([]Second, len(frame.steps))
	for i := range seconds {
		second := &seconds[i]
		second.Start, second.Length = line.seconds(frame.span(i).start), frame.span(i).length().Seconds()
		var latency distribution
		for _, part := range parts {
			step := &part.steps[i]
			second.Offered += step.offered
			second.Achieved += step.achieved
			second.Errors += step.errors
			latency.merge(&step.latency)
		}
		second.Latency = latency.quantiles()
	}
	return seconds
}
