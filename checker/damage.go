package checker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// undamaged returns the records before the first damage.
func undamaged(records history.Records) history.Records {
	return func(yield func(history.Record, error) bool) {
		for record, err := range records {
			if _, is := record.(*history.Damage); is || !yield(record, err) || err != nil {
				return
			}
		}
		yield(nil, errors.New("a history with damage to a member's files is read twice, and this one ended sooner the second time"))
	}
}

// excuse keeps the violations that the history proves without what followed a damage,
// which are those of before. The other properties that broke are skipped.
func (r *Report) excuse(before Report, damage *history.Damage) {
	var excused []Property
	for i := range r.Properties {
		switch p := &r.Properties[i]; {
		case before.Properties[i].Verdict == Violated:
			*p = before.Properties[i]
		case p.Verdict == Violated:
			excused = append(excused, p.Property)
			*p = PropertyReport{Property: p.Property, Verdict: Skipped, Detail: fmt.Sprintf(
				"broken only after the run damaged the files of %s at %s%s", damage.Member, seconds(damage.Time), prefixed(": ", damage.Detail))}
		}
	}
	isExcused := func(p Property) bool { return slices.Contains(excused, p) }
	for _, v := range r.Violations {
		if isExcused(v.Property) || slices.ContainsFunc(v.Also, isExcused) {
			r.Excused = append(r.Excused, v)
		}
	}
	r.Violations = before.Violations
	r.sumUp()
}
