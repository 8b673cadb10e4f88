package checker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// A history with damage that breaks a property is judged a second time, without what
// the tainted members said. The others apply the same log whatever a damaged member makes
// of it, so what their answers prove by themselves is etcd's fault.

// without returns the records as if no tainted member had answered.
func (t taints) without(records history.Records) history.Records {
	return func(yield func(history.Record, error) bool) {
		filter := testimony{taints: t, calls: map[uint64]question{}, streams: map[uint64]question{}}
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			if record = filter.keep(record); record != nil && !yield(record, nil) {
				return
			}
		}
		if !filter.sawDamage {
			yield(nil, errors.New("a history with damage to a member's files is read twice, and this one ended sooner the second time"))
		}
	}
}

// testimony pairs answers with the members that gave them.
type testimony struct {
	taints
	calls, streams map[uint64]question
	sawDamage      bool
}

// question is a call or a watch stream.
type question struct {
	// member is empty if any member may have answered.
	member string
	sent   time.Duration
}

// keep returns what is left of a record, or nil.
func (t *testimony) keep(record history.Record) history.Record {
	switch r := record.(type) {
	case *history.Damage:
		t.sawDamage = true
	case *history.Call:
		q := question{r.Member, r.Time}
		if ttl := r.Request.TimeToLive; ttl != nil && ttl.Keys {
			// The leader lists a lease's keys, whichever member is asked.
			q.member = ""
		}
		t.calls[r.ID] = q.through(r.API)
	case *history.Answer:
		q := t.calls[r.Call]
		delete(t.calls, r.Call)
		if t.cover(q.member, q.sent, r.Time) {
			// Even a write that it refused is in the log, and may have been applied by the others.
			return &history.Answer{Time: r.Time, Call: r.Call, Outcome: history.Unknown,
				Error: "a damaged member may have answered"}
		}
	case *history.WatchCall:
		if _, known := t.streams[r.Stream]; !known {
			t.streams[r.Stream] = question{r.Member, r.Time}.through(r.API)
		}
	case *history.WatchAnswer:
		if q := t.streams[r.Stream]; t.cover(q.member, q.sent, r.Time) {
			return nil
		}
	case *history.WatchEnd:
		if q := t.streams[r.Stream]; t.cover(q.member, q.sent, r.Time) {
			return &history.WatchEnd{Time: r.Time, Stream: r.Stream, Error: r.Error}
		}
	}
	return record
}

// through widens a question to a real API server. Its cache keeps whatever a member has
// ever told it, and it writes that back to the others.
func (q question) through(api bool) question {
	if api {
		return question{}
	}
	return q
}

// excuse keeps the violations that the sound members prove by themselves. The other
// properties that broke are skipped.
func (r *Report) excuse(sound Report, first history.Damage) {
	var excused []Property
	for i := range r.Properties {
		switch p := &r.Properties[i]; {
		case sound.Properties[i].Verdict == Violated:
			*p = sound.Properties[i]
		case p.Verdict == Violated:
			excused = append(excused, p.Property)
			*p = PropertyReport{Property: p.Property, Verdict: Skipped, Detail: fmt.Sprintf(
				"broken only by answers that may come from damaged files: the run damaged %s at %s%s",
				cmp.Or(first.Member, "a member"), seconds(first.Time), prefixed(", and ", first.Detail))}
		}
	}
	isExcused := func(p Property) bool { return slices.Contains(excused, p) }
	for _, v := range r.Violations {
		if isExcused(v.Property) || slices.ContainsFunc(v.Also, isExcused) {
			r.Excused = append(r.Excused, v)
		}
	}
	r.Violations = sound.Violations
	r.sumUp()
}
