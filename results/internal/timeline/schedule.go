package timeline

import (
	"math"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// NotYet stands for the time of what has not happened in the records so far. A duration may be added to it.
const NotYet time.Duration = math.MaxInt64 / 2

// A Schedule is all that decides in which windows a request counts, and for how much.
//
// That of a timeline which is not Whole is a forecast: the load lasts as planned, an open round
// stays in force, no further one starts, and the compaction of a steady state ends in time.
type Schedule struct {
	header *history.Header
	// past is the start of PhasePast.
	past time.Duration
	Load Span
	// Rounds has those of each of the timeline's faults.
	Rounds    [][]Span
	Weighting Weighting
}

// Schedule takes time in proportion to the rounds.
func (t *Timeline) Schedule() Schedule {
	s := Schedule{header: t.Header, past: t.startOf(history.PhasePast), Load: t.Load, Weighting: t.weighting()}
	if s.Weighting.Unfinished && !t.Whole {
		s.Weighting = Weighting{Compaction: Span{t.Measured.Start, NotYet}, Cycle: t.Cluster.SteadyState.Cycle}
	}
	for _, f := range t.Faults {
		spans := make([]Span, len(f.Rounds))
		for i, r := range f.Rounds {
			if spans[i] = r.Span; r.open() && !t.Whole {
				spans[i].End = NotYet
			}
		}
		s.Rounds = append(s.Rounds, spans)
	}
	return s
}

// SamePhases says whether a later schedule has the same plan, and puts each time up to one in
// the same phase. A load that has begun must be the same to its end, which fixes the steps of a series.
func (s Schedule) SamePhases(later Schedule, upTo time.Duration) bool {
	begins := s.Load.Start == NotYet && later.Load.Start > upTo && later.Load.Length() == s.Load.Length()
	return s.header == later.header && sameEdge(s.past, later.past, upTo) && (s.Load == later.Load || begins) &&
		len(s.Rounds) == len(later.Rounds)
}

// SameWindows says whether a later schedule, with the SamePhases, puts each time up to one in
// the same rounds, and gives it the same weight.
func (s Schedule) SameWindows(later Schedule, upTo time.Duration) bool {
	for fault, rounds := range later.Rounds {
		for i, round := range rounds {
			before := Span{NotYet, NotYet}
			if i < len(s.Rounds[fault]) {
				before = s.Rounds[fault][i]
			}
			if !sameEdge(before.Start, round.Start, upTo) || !sameEdge(before.End, round.End, upTo) {
				return false
			}
		}
	}
	a, b := s.Weighting, later.Weighting
	return a == b || !a.Applies() && !b.Applies() ||
		a.Applies() && b.Applies() && upTo < min(a.Compaction.End, b.Compaction.End)
}

func sameEdge(a, b, upTo time.Duration) bool { return a == b || upTo < min(a, b) }

func (t *Timeline) startOf(phase history.PhaseName) time.Duration {
	if at, reached := t.phases[phase]; reached {
		return at
	}
	return NotYet
}

func (t *Timeline) placeLoad() {
	if t.Whole && !t.Reached(history.PhaseLoad) {
		t.Load = Span{}
		t.Measured = Span{}
		return
	}
	start := t.startOf(history.PhaseLoad)
	// Nothing comes due after the planned end, however late the run noted it.
	end := start + t.Header.Duration
	switch {
	case t.Reached(history.PhaseDrain):
		end = min(end, t.phases[history.PhaseDrain])
	case t.Reached(history.PhaseClosing):
		end = min(end, t.phases[history.PhaseClosing])
	case t.Whole:
		end = min(end, t.Last)
	}
	t.Load = Span{start, end}
	t.Measured = Span{min(start+t.Header.Warmup, end), end}
}
