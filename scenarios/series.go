package scenarios

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// A series is rates over time, of which a workload plays a span.
type series struct {
	// start is the moment from which the points count.
	start  moment
	points []workload.Point
}

func (s series) length() time.Duration { return s.points[len(s.points)-1].At }

// locate reads the from or the to of a span: an offset, or a time as the series has them.
func (s series) locate(text string) (time.Duration, error) {
	offset, err := units.ParseDuration(text)
	if err != nil && s.start.kind != offsetTime {
		offset, err = s.offsetOf(text)
	}
	if err == nil && (offset < 0 || offset > s.length()) {
		err = fmt.Errorf("%s is outside the series; write a time from %s", quote(text), s.extent())
	}
	return offset, err
}

func (s series) offsetOf(text string) (time.Duration, error) {
	at, err := timeIn(text, decimalPoint, 0)
	_, east := at.Zone()
	switch {
	case err != nil || at.kind == offsetTime:
		return 0, fmt.Errorf("%s is neither a date nor an offset with its unit; write a time from %s",
			quote(text), s.extent())
	case at.kind == localTime && s.start.kind == zonedTime:
		_, seriesEast := s.start.Zone()
		return at.Sub(s.start.Time) - time.Duration(seriesEast)*time.Second, nil
	case at.kind == localTime && s.start.kind == unixTime,
		s.start.kind == localTime && (at.kind == unixTime || east != 0):
		return 0, fmt.Errorf("%s is ambiguous, since only one of it and the series has a time zone; "+
			"write a time from %s",
			quote(text), s.extent())
	}
	return at.Sub(s.start.Time), nil
}

func (s series) extent() string {
	offsets := "0s to " + units.FormatDuration(s.length())
	layout := time.RFC3339
	switch s.start.kind {
	case offsetTime:
		return offsets
	case localTime:
		layout = time.DateTime
	case unixTime, zonedTime:
	}
	return fmt.Sprintf("%s, or from %s to %s", offsets, s.start.Format(layout), s.start.Add(s.length()).Format(layout))
}

// span gives the same curve between two times, counted from the first of them.
func (s series) span(from, to time.Duration) []workload.Point {
	// At a step, the span starts with the rate after it and ends with the rate before it.
	first := slices.IndexFunc(s.points, func(p workload.Point) bool { return p.At > from })
	last := slices.IndexFunc(s.points, func(p workload.Point) bool { return p.At >= to })
	points := []workload.Point{{Rate: s.rateBefore(first, from)}}
	for _, p := range s.points[first:last] {
		points = append(points, workload.Point{At: p.At - from, Rate: p.Rate})
	}
	return append(points, workload.Point{At: to - from, Rate: s.rateBefore(last, to)})
}

// rateBefore is the rate at a time on the way to the point of that index.
func (s series) rateBefore(index int, at time.Duration) units.Rate {
	next := s.points[index]
	if index == 0 || at == next.At {
		return next.Rate
	}
	previous := s.points[index-1]
	return previous.Rate + (next.Rate-previous.Rate)*units.Rate(at-previous.At)/units.Rate(next.At-previous.At)
}

// checkSeries refuses a series of which a part would not be played.
func (d *decoder) checkSeries(root *node, s *Scenario) {
	for i, spec := range s.Workloads {
		item := root.get("workloads").items[i]
		if !d.whole(item) || spec.At >= s.Duration {
			continue
		}
		for _, f := range fieldsOf(reflect.ValueOf(spec), "workloads."+spec.Name) {
			pace, _ := reflect.TypeAssert[workload.Pace](f.value)
			if len(pace.Points) == 0 || isSavedRate(root, item, item.get(f.key)) {
				continue
			}
			// Exports round their times to seconds, so an end that is as near to the last row is at it.
			var slack time.Duration
			if last := len(pace.Points) - 1; last > 1 && item.get(f.key).get("csv") != nil {
				slack = min((pace.Points[last].At-pace.Points[last-1].At)/2, time.Second)
			}
			if problem := unplayed(pace.Points, cmp.Or(spec.For, s.Duration-spec.At), slack); problem != "" {
				d.add(item.where(f.key), "%s %s", f.label, problem)
			}
		}
	}
}

// unplayed says what a workload of that length would leave out, if anything.
func unplayed(points []workload.Point, length, slack time.Duration) string {
	if last := points[len(points)-1].At; last-slack > length {
		peak := slices.MaxFunc(points, func(a, b workload.Point) int { return cmp.Compare(a.Rate, b.Rate) })
		return fmt.Sprintf("is a series of %s with its peak at %s, and the workload lasts only %s; "+
			"make the workload as long, or pick a span of at most %[3]s with from and to",
			units.FormatDuration(last), units.FormatDuration(peak.At), units.FormatDuration(length))
	}
	for i := 2; i < len(points); i++ {
		before, p, after := points[i-2], points[i-1], points[i]
		if before.At == after.At && p.Rate != before.Rate && p.Rate != after.Rate {
			return fmt.Sprintf("has the time %s repeated, so its rate of %s would be lost; "+
				"give a time at most twice, for a step",
				units.FormatDuration(p.At), p.Rate)
		}
	}
	return ""
}

// isSavedRate knows the points of a scenario that a run has saved, by the defaults that
// are written out. They may reach past the workload, and the file must play what that
// run played. An override of the times makes it another run.
func isSavedRate(root, item, rate *node) bool {
	points := rate.get("points")
	if points == nil || len(rate.entries) > 1 || (item.get("for") != nil && item.get("for").at.source.order > 0) {
		return false
	}
	written := []*node{
		root.get("version"), root.get("name"), root.get("duration"), root.get("warmup"), root.get("drain"),
		item.get("name"), item.get("at"), points,
	}
	for _, point := range points.items {
		written = append(written, point.items...)
	}
	return !slices.ContainsFunc(written, func(n *node) bool { return n == nil || n.at.source.order > 0 })
}
