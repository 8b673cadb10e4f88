package timeline

import (
	"cmp"
	"iter"
	"math"
	"reflect"
	"slices"
	"sort"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Samples is what one member said of itself, in the order of time.
type Samples struct {
	Statuses []Status
	Scrapes  []Scrape
	// Starts holds the times at which the run started a process for it.
	Starts []time.Duration
}

type Status struct {
	Time   time.Duration
	Member string
	history.Status
}

type Scrape struct {
	Time time.Duration
	history.Metrics
}

func (s Status) When() time.Duration { return s.Time }

func (s Scrape) When() time.Duration { return s.Time }

// Sample is a status or a scrape.
type Sample interface{ When() time.Duration }

func byTime[S Sample](a, b S) int { return cmp.Compare(a.When(), b.When()) }

func (member *Samples) add(r *history.Sample) {
	if r.Status != nil {
		s := Status{r.Time, r.Member, *r.Status}
		s.Alarms = slices.Clone(s.Alarms)
		member.Statuses = append(member.Statuses, s)
	}
	if r.Metrics != nil {
		member.Scrapes = append(member.Scrapes, Scrape{r.Time, cloneMetrics(*r.Metrics)})
	}
}

// cloneMetrics goes by reflection, so that a new field cannot be left out.
func cloneMetrics(m history.Metrics) history.Metrics {
	for _, field := range reflect.ValueOf(&m).Elem().Fields() {
		if field.IsNil() {
			continue
		}
		copied := reflect.New(field.Type().Elem())
		copied.Elem().Set(field.Elem())
		field.Set(copied)
		switch value := copied.Interface().(type) {
		case *history.Histogram:
			value.Bounds, value.Counts = slices.Clone(value.Bounds), slices.Clone(value.Counts)
		case *history.Peers:
			*value = slices.Clone(*value)
		}
	}
	return m
}

func (member *Samples) sort() {
	slices.SortStableFunc(member.Statuses, byTime)
	slices.SortStableFunc(member.Scrapes, byTime)
}

// SamplesIn yields the samples that describe w: those in it, and one that follows
// it if that is the nearest to its end.
func SamplesIn[S Sample](samples []S, w Window) iter.Seq[*S] {
	return func(yield func(*S) bool) {
		for i := range samples {
			at := samples[i].When()
			if (w.Contains(at) || i > 0 && w.Covers(samples[i-1].When(), at)) && !yield(&samples[i]) {
				return
			}
		}
	}
}

// SamplesAround returns the samples in s, and the nearest on either side.
func SamplesAround[S Sample](samples []S, s Span) []S {
	before := func(one S, at time.Duration) int { return cmp.Compare(one.When(), at) }
	first, _ := slices.BinarySearchFunc(samples, s.Start, before)
	end, _ := slices.BinarySearchFunc(samples, s.End, before)
	return samples[max(first-1, 0):min(end+1, len(samples))]
}

// changes yields the pairs of readings of one counter or histogram whose
// differences add up to its growth in w. The first of a pair is nil if the member
// was restarted before the second, which then counts from zero.
func changes[T any](member *Samples, w Window, read func(*Scrape) *T) iter.Seq2[*T, *T] {
	return func(yield func(before, after *T) bool) {
		var previous *Scrape
		for i := range member.Scrapes {
			current := &member.Scrapes[i]
			if read(current) == nil {
				continue
			}
			if previous != nil {
				before, from := read(previous), previous.Time
				if at, restarted := member.Restart(previous, current); restarted {
					before, from = nil, at
				}
				if w.Covers(from, current.Time) && !yield(before, read(current)) {
					return
				}
			}
			previous = current
		}
	}
}

// Restart says whether two scrapes are of different processes, and the earliest
// time at which the second can have started.
func (member *Samples) Restart(before, after *Scrape) (time.Duration, bool) {
	at, started := before.Time, false
	for _, start := range member.Starts {
		if before.Time < start && start <= after.Time {
			at, started = start, true
		}
	}
	if before.ProcessStart == nil || after.ProcessStart == nil {
		return at, started
	}
	// Linux derives a process's start from the boot time, which moves by a second
	// when the clock is adjusted.
	moved := math.Abs(*after.ProcessStart - *before.ProcessStart)
	return at, moved > 1.5 || moved > 0 && started
}

// Growth is how much a counter grew in w.
func (member *Samples) Growth(w Window, read func(*Scrape) *float64) (sum float64, observed bool) {
	for before, after := range changes(member, w, read) {
		observed = true
		if before == nil || *after < *before {
			sum += *after
		} else {
			sum += *after - *before
		}
	}
	return sum, observed
}

// IndexAfter is the index of the first status that is later than t.
func IndexAfter(statuses []Status, t time.Duration) int {
	return sort.Search(len(statuses), func(i int) bool { return statuses[i].Time > t })
}

func (s Status) SlowestPing() time.Duration { return max(s.Ping, s.PingMeanwhile) }
