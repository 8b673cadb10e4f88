package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/etcdbench/etcdbench/results"
)

// timeAxis is the measured window, which all charts of a run share.
type timeAxis struct {
	start, end float64
	// origin is the wall-clock time of the start of the load.
	origin time.Time
	ticks  []tick
	shade  string
	flags  []flag
}

// newTimeAxis needs a result with a series.
func newTimeAxis(r *results.Result) *timeAxis {
	a := &timeAxis{start: r.Window.Start, end: r.Window.End, origin: r.Started.Add(duration(r.Window.Origin))}
	step := timeStep(a.end - a.start)
	for i := math.Ceil(a.start / step); i*step <= a.end+1e-6; i++ {
		at := i * step
		a.ticks = append(a.ticks, tick{percent(100 * a.share(at)), elapsed(at), a.utc(at).Format(time.TimeOnly)})
	}
	var bands []results.Reading
	for _, f := range r.Faults {
		confirmed, _ := roundsOf(f)
		bands = append(bands, confirmed...)
	}
	a.shade = a.bands(bands)
	a.flags = a.nameFaults(r.Faults)
	return a
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// elapsed gives "45s", "1m30s" or "2h".
func elapsed(seconds float64) string {
	text := duration(seconds).Round(time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// timeStep leaves room for each time of day on a narrow screen.
func timeStep(length float64) float64 {
	const mostSteps = 4.6
	if length < 1 {
		return roundStep(length / mostSteps)
	}
	for _, step := range []float64{1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800} {
		if length/step <= mostSteps {
			return step
		}
	}
	return 3600 * math.Ceil(length/mostSteps/3600)
}

func (a *timeAxis) utc(at float64) time.Time { return a.origin.Add(duration(at)).UTC() }

func (a *timeAxis) share(at float64) float64 { return (at - a.start) / (a.end - a.start) }

func (a *timeAxis) shows(r results.Reading) bool { return r.End >= a.start && r.Start <= a.end }

// columns thins readings to the grid. A column has the worst of the readings that fall
// in it, however short, and NaN if none does.
func (a *timeAxis) columns(readings []results.Reading, worst func(x, y float64) float64) []float64 {
	columns := slices.Repeat([]float64{math.NaN()}, gridWidth)
	for _, r := range readings {
		if !a.shows(r) || !finite(r.Value) {
			continue
		}
		first := min(max(int((r.Start-a.start)*gridWidth/(a.end-a.start)), 0), gridWidth-1)
		end := min(max(onGrid(a.share(r.End), gridWidth), first+1), gridWidth)
		for i := first; i < end; i++ {
			if math.IsNaN(columns[i]) {
				columns[i] = r.Value
			}
			columns[i] = worst(columns[i], r.Value)
		}
	}
	return columns
}

// bands gives a path that fills the chart's height wherever there is a reading.
func (a *timeAxis) bands(readings []results.Reading) string {
	var path strings.Builder
	columns := a.columns(readings, math.Max)
	for x := 0; x < len(columns); x++ {
		first := x
		for x < len(columns) && !math.IsNaN(columns[x]) {
			x++
		}
		if x > first {
			fmt.Fprintf(&path, "M%d 0H%dV%dH%dz", first, x, gridHeight, first)
		}
	}
	return path.String()
}

// steps gives a path that holds each column's value across it, and breaks where there is none.
func steps(columns []float64, y *scale) string {
	var path strings.Builder
	const lifted = -1
	height := lifted
	for x, value := range slices.Concat(columns, []float64{math.NaN()}) {
		next := lifted
		if !math.IsNaN(value) {
			next = onGrid(y.depth(value), gridHeight)
		}
		switch {
		case next == height:
		case height == lifted:
			fmt.Fprintf(&path, "M%d %d", x, next)
		case next == lifted:
			fmt.Fprintf(&path, "H%d", x)
		default:
			fmt.Fprintf(&path, "H%dV%d", x, next)
		}
		height = next
	}
	return path.String()
}

func roundsOf(f results.Fault) (confirmed, unconfirmed []results.Reading) {
	for _, r := range f.Rounds {
		if when := (results.Reading{Start: r.Start, End: r.End}); r.Confirmed {
			confirmed = append(confirmed, when)
		} else {
			unconfirmed = append(unconfirmed, when)
		}
	}
	return confirmed, unconfirmed
}

// nameFaults puts each name over the fault's first round, if a narrow screen has room
// for it. The chart of faults names them all.
func (a *timeAxis) nameFaults(faults []results.Fault) []flag {
	var all, placed []flag
	for _, f := range faults {
		confirmed, _ := roundsOf(f)
		if i := slices.IndexFunc(confirmed, a.shows); i >= 0 {
			all = append(all, flag{percent(100 * max(a.share(confirmed[i].Start), 0)), shortened(f.Name, 20), "start"})
		}
	}
	slices.SortStableFunc(all, func(x, y flag) int { return cmp.Compare(x.At, y.At) })
	const letter, edge percent = 2.6, 108
	var taken percent
	for _, f := range all {
		width := letter * percent(utf8.RuneCountInString(f.Text))
		left := f.At
		if left+width > edge {
			left -= width
			f.Anchor = "end"
		}
		if left >= taken {
			placed, taken = append(placed, f), left+width+letter
		}
	}
	return placed
}

// series is one line of a chart over time.
type series struct {
	name, class string
	readings    []results.Reading
	// lowIsBad makes thinning keep the lowest value, and not the highest.
	lowIsBad bool
}

// plot draws lines over time. It draws nothing if none has a reading.
func (a *timeAxis) plot(c chart, unit results.Unit, newScale func(extent, results.Unit) scale, lines ...series) chart {
	var values extent
	thinned := make([][]float64, len(lines))
	for i, line := range lines {
		worst := math.Max
		if line.lowIsBad {
			worst = math.Min
		}
		thinned[i] = a.columns(line.readings, worst)
		for _, value := range thinned[i] {
			values.add(value)
		}
	}
	if !values.filled && c.Failed == "" {
		return chart{Title: c.Title, Caption: strings.TrimSpace("Nothing was measured. " + c.Caption)}
	}
	y := newScale(values, unit)
	c.X, c.Y = a.ticks, y.ticks
	c.Shade = a.shade
	c.Flags = a.flags
	for i, line := range lines {
		c.draw(line.name, stroke{Class: line.class, Path: steps(thinned[i], &y)})
	}
	if c.Failed != "" {
		c.Legend = append(c.Legend, key{"every operation failed", "failed", true})
	}
	return c
}
