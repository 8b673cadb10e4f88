package timeline

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Read keeps every sample. It fails only if the records cannot be read, or have no header.
func Read(records history.Records) (*Timeline, error) {
	r := newReader()
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		if !r.Add(record) {
			break
		}
	}
	return r.Line, r.Finish()
}

// A Reader makes a Timeline of records as they come.
type Reader struct {
	// Line has a Header from the first record on, or never. Until Finish, its Schedule is a forecast.
	Line     *Timeline
	outliner *history.Outliner
	// thinner is nil if every sample is kept.
	thinner *thinner
	// headless is set if the first record was no header.
	headless bool
}

// NewReader thins the samples of a long run. It keeps the highest readings of the gauges.
func NewReader(gauges []NumberField) *Reader {
	r := newReader()
	r.thinner = &thinner{
		line: r.Line, gauges: gauges, members: map[string]*thinned{}, usage: thinned{highest: map[peak]float64{}},
	}
	return r
}

func newReader() *Reader {
	r := &Reader{Line: &Timeline{
		phases: map[history.PhaseName]time.Duration{}, Samples: map[string]*Samples{},
		Readiness: map[string][]history.Readiness{},
	}}
	r.outliner = history.NewOutliner(r.addOutlined)
	return r
}

// Add reports false if these records are no history.
func (r *Reader) Add(record history.Record) bool {
	if r.Line.Header == nil && !r.headless {
		_, isHeader := record.(*history.Header)
		r.headless = !isHeader
	}
	return !r.headless && r.outliner.Add(record)
}

func (r *Reader) addOutlined(record history.Record) bool {
	t := r.Line
	t.add(record)
	if r.thinner != nil && t.Header.Duration > LongRun && !t.Hindsight() {
		r.thinner.add(record)
	}
	return true
}

// Finish follows the last record, and makes Line whole.
func (r *Reader) Finish() error {
	t := r.Line
	if t.Header == nil {
		return errors.New("the history does not start with a header")
	}
	r.outliner.Flush()
	t.Whole = true
	t.placeLoad()
	for _, f := range t.Faults {
		f.close(t.Last)
		t.Rounds = append(t.Rounds, f.Rounds...)
	}
	t.sortSamples()
	for i := len(t.oldestEvents) - 2; i >= 0; i-- {
		t.oldestEvents[i] = min(t.oldestEvents[i], t.oldestEvents[i+1])
	}
	t.placeDisks()
	t.Weighting = t.weighting()
	if r.thinner != nil && r.thinner.until > 0 {
		t.Thinned = true
		for name, member := range t.Samples {
			member.follower = &r.thinner.member(name).follower
		}
	}
	return nil
}

func (t *Timeline) sortSamples() {
	statuses := 0
	for _, member := range t.Samples {
		statuses += len(member.Statuses)
	}
	t.Statuses = slices.Grow(t.Statuses, statuses)
	for _, name := range slices.Sorted(maps.Keys(t.Samples)) {
		member := t.Samples[name]
		slices.SortStableFunc(member.Statuses, byTime)
		slices.SortStableFunc(member.Scrapes, byTime)
		for i := range member.Statuses {
			t.Statuses = append(t.Statuses, &member.Statuses[i])
		}
	}
	slices.SortStableFunc(t.Statuses, byTime)
}
