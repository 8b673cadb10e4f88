package traffic

import (
	"errors"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// A Meter reads a history's timeline and its traffic in the same pass, so it can follow a run.
//
// Adding up takes foresight: of each round of a fault before the requests in it, of the load's
// end, and of the oldest write that a watch is still to deliver. So the Meter guesses. It counts a
// little behind the records, by the timeline's forecast, and keeps only so many writes. If a
// later record proves a guess wrong, as an interrupt does, a second pass adds the traffic up
// by the whole timeline. The figures are the same either way.
type Meter struct {
	timeline *timeline.Reader
	// records counts those that it has had, and ended says that they were all.
	records int
	ended   bool
	// traffic is nil once a guess has been wrong.
	traffic *Traffic
}

// errWrongGuess never comes of a timeline that is whole.
var errWrongGuess = errors.New("the history was different when it was read again")

// NewMeter takes the gauges of timeline.NewReader.
func NewMeter(gauges []timeline.NumberField) *Meter {
	return &Meter{timeline: timeline.NewReader(gauges)}
}

// Beside gives the same records, and on the way takes those that the Meter has not had yet.
// Passes over them must not overlap.
func (m *Meter) Beside(records history.Records) history.Records {
	return func(yield func(history.Record, error) bool) {
		n := 0
		for record, err := range records {
			if n++; err == nil && n > m.records {
				m.add(record)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
		m.ended = true
	}
}

func (m *Meter) add(record history.Record) {
	if m.records++; !m.timeline.Add(record) {
		return
	}
	if m.records == 1 {
		m.traffic = New(m.timeline.Line)
	}
	// The second pass meets any other error again.
	if m.traffic != nil && m.traffic.add(record) != nil {
		m.traffic = nil
	}
}

// Finish takes the same history as Beside did, if that was called. It reads the records if no
// pass has come to their end, and once more if a guess was wrong.
func (m *Meter) Finish(records history.Records) (*Traffic, error) {
	if !m.ended {
		for _, err := range m.Beside(records) {
			if err != nil {
				return nil, err
			}
		}
	}
	if err := m.timeline.Finish(); err != nil {
		return nil, err
	}
	line := m.timeline.Line
	line.ContinueRaft()
	if m.traffic != nil && m.traffic.finish() == nil {
		return m.traffic, nil
	}
	m.traffic = nil
	return readAgain(records, line)
}

func readAgain(records history.Records, line *timeline.Timeline) (*Traffic, error) {
	t := New(line)
	for record, err := range records {
		if err == nil {
			err = t.add(record)
		}
		if err != nil {
			return nil, err
		}
		// A history that is still being written may have grown since the first pass.
		if t.records == line.Records {
			return t, t.finish()
		}
	}
	return nil, errors.New("the history was shorter when it was read again")
}
