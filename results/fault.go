package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// fault is what became of one planned fault.
type fault struct {
	name, kind string
	rounds     []*round
}

// round runs from just before the cluster was touched until that was undone.
type round struct {
	span
	number            int
	members           []string
	leader            string
	cause             *history.Cause
	confirmed, ended  bool
	evidence, failure string
	figures           []history.Figure
}

func (f *fault) add(record *history.Fault) {
	f.kind = cmp.Or(f.kind, record.Type)
	i := slices.IndexFunc(f.rounds, func(r *round) bool { return r.number == record.Round })
	if i < 0 {
		i = len(f.rounds)
		f.rounds = append(f.rounds, &round{span: span{record.Time, record.Time}, number: record.Round})
	}
	r := f.rounds[i]
	r.members = union(r.members, record.Members)
	r.leader = cmp.Or(r.leader, record.Leader)
	if record.After != nil {
		r.cause = new(*record.After)
	}
	r.figures = append(r.figures, record.Figures...)
	switch record.Stage {
	case history.FaultConfirmed:
		r.confirmed, r.evidence = true, record.Detail
	case history.FaultEnded:
		r.end, r.ended = record.Time, true
		r.evidence = cmp.Or(record.Detail, r.evidence)
	case history.FaultFailed:
		r.end = max(r.end, record.Time)
		r.failure = cmp.Or(r.failure, record.Detail, "no reason was recorded")
	}
}

// close makes the rounds that may still have been in force last to the given end.
func (f *fault) close(end time.Duration) {
	for _, r := range f.rounds {
		if !r.ended && (r.confirmed || r.failure == "") {
			r.end = end
		}
	}
}

func (f *fault) window() window {
	var spans []span
	for _, r := range f.rounds {
		spans = append(spans, r.span)
	}
	return newWindow(spans...)
}

func (f *fault) describe(line *timeline) Fault {
	out := Fault{Name: f.name, Type: f.kind, Members: []string{}, Rounds: []Round{}}
	for _, r := range f.rounds {
		start, end := line.seconds(r.start), line.seconds(r.end)
		out.Rounds = append(out.Rounds, Round{
			Start: start, End: end, Members: r.members, Leader: r.leader, After: describeCause(r.cause, line),
			Confirmed: r.confirmed, Evidence: r.evidence, Failure: r.failure,
		})
		out.Members = union(out.Members, r.members)
		out.Confirmed = out.Confirmed || r.confirmed
		if out.Start == nil || start < *out.Start {
			out.Start = &start
		}
		if out.End == nil || end > *out.End {
			out.End = &end
		}
	}
	return out
}

func describeCause(cause *history.Cause, line *timeline) *Cause {
	if cause == nil {
		return nil
	}
	out := &Cause{Event: cause.Event, Member: cause.Member}
	if !cause.Missed {
		out.Time = new(line.seconds(cause.Time))
	}
	return out
}

// union is sorted, and never nil.
func union(a, b []string) []string {
	all := append(append([]string{}, a...), b...)
	slices.Sort(all)
	return slices.Compact(all)
}
