package scenarios

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// checkSeries refuses a series of which a part would not be played.
func (d *decoder) checkSeries(root *yamltree.Node, s *Scenario) {
	for i, spec := range s.Workloads {
		item := root.Get("workloads").Items[i]
		if !d.whole(item) || spec.At >= s.Duration {
			continue
		}
		for _, f := range fieldsOf(reflect.ValueOf(spec), "workloads."+spec.Name) {
			pace, _ := reflect.TypeAssert[workload.Pace](f.value)
			if len(pace.Points) == 0 || isSavedRate(root, item, item.Get(f.key)) {
				continue
			}
			// Exports round their times to seconds, so an end that is as near to the last row is at it.
			var slack time.Duration
			if last := len(pace.Points) - 1; last > 1 && item.Get(f.key).Get("csv") != nil {
				slack = min((pace.Points[last].At-pace.Points[last-1].At)/2, time.Second)
			}
			if problem := unplayed(pace.Points, cmp.Or(spec.For, s.Duration-spec.At), slack); problem != "" {
				d.Add(item.Where(f.key), "%s %s", f.label, problem)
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
func isSavedRate(root, item, rate *yamltree.Node) bool {
	points := rate.Get("points")
	if points == nil || len(rate.Entries) > 1 || (item.Get("for") != nil && item.Get("for").At.Source.Order > 0) {
		return false
	}
	written := []*yamltree.Node{
		root.Get("version"), root.Get("name"), root.Get("duration"), root.Get("warmup"), root.Get("drain"),
		item.Get("name"), item.Get("at"), points,
	}
	for _, point := range points.Items {
		written = append(written, point.Items...)
	}
	return !slices.ContainsFunc(written, func(n *yamltree.Node) bool { return n == nil || n.At.Source.Order > 0 })
}
