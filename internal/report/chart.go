package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/results"
)

// Paths are drawn on a grid that the page stretches to fit. Text and dots are placed
// by percentages outside it, so they keep their size on a narrow screen.
const (
	gridWidth  = 800
	gridHeight = 400
	// colors is the number of line colours in the style sheet.
	colors = 6
)

// chart is one figure. With neither Strokes nor Lanes it shows only its words.
type chart struct {
	Title, Caption string
	X, Y           []tick
	// Steps labels an axis of evenly spaced values, in place of X.
	Steps []string
	// Crowded says that some Steps are blank, to make room for the others.
	Crowded bool
	XTitle  string
	Strokes []stroke
	Lanes   []lane
	Legend  []key
	// Shade is the path of the faults, and Flags names them.
	Shade string
	Flags []flag
	// Failed is the path of the times in which every operation failed.
	Failed string
}

type stroke struct {
	Class, Path string
	Dots        []dot
}

type dot struct {
	X, Y  percent
	Title string
}

// lane is a named strip along the time axis.
type lane struct {
	Name  string
	Fills []stroke
}

// key is an entry of a legend: a line, or a box if Filled.
type key struct {
	Name, Class string
	Filled      bool
}

type flag struct {
	At           percent
	Text, Anchor string
}

func (c *chart) draw(name string, s stroke) {
	c.Strokes = append(c.Strokes, s)
	if name != "" {
		c.Legend = append(c.Legend, key{Name: name, Class: s.Class})
	}
}

// classOf tells lines apart by colour, and by dashes once the colours run out.
func classOf(i int) string {
	return fmt.Sprintf("c%d%s", i%colors, []string{"", " dashed", " dotted"}[i/colors%3])
}

// pen draws straight lines between points, given as shares of the width and height.
type pen struct {
	path strings.Builder
	down bool
}

func (p *pen) to(x, y float64) {
	command := 'M'
	if p.down {
		command = 'L'
	}
	fmt.Fprintf(&p.path, "%c%d %d", command, onGrid(x, gridWidth), onGrid(y, gridHeight))
	p.down = true
}

func (p *pen) lift() { p.down = false }

func onGrid(share float64, size int) int { return int(math.Round(share * float64(size))) }

// scale is a vertical axis.
type scale struct {
	low, high float64
	log       bool
	ticks     []tick
}

// tick is a label on an axis. At is a percentage, from the left or from the top.
type tick struct {
	At          percent
	Text, Under string
}

type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

// extent is the range of some values. Its zero value holds none.
type extent struct {
	least, most, leastPositive float64
	filled                     bool
}

func (e *extent) add(value float64) {
	if !finite(value) {
		return
	}
	if !e.filled {
		*e = extent{least: value, most: value, filled: true}
	}
	e.least, e.most = min(e.least, value), max(e.most, value)
	if value > 0 && (e.leastPositive == 0 || value < e.leastPositive) {
		e.leastPositive = value
	}
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// linearScale takes in zero, so that a small change does not look large.
func linearScale(e extent, unit results.Unit) scale {
	const mostSteps = 4
	low, high := min(e.least, 0), max(e.most, 0)
	if low == high {
		high = 1
	}
	step := roundStep((high - low) / mostSteps)
	if unit == results.Bytes || unit == results.BytesPerSecond {
		step = math.Exp2(math.Ceil(math.Log2((high - low) / mostSteps)))
	} else if unit == results.Ratio && high <= 1 && step == 0.5 {
		step = 0.25
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	s := scale{low: first * step, high: last * step}
	for i := first; i <= last; i++ {
		s.label(i*step, unit)
	}
	return s
}

// roundStep gives the least of 1, 2 and 5 times a power of ten that is at least the given step.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// logScale spans whole powers of ten.
func logScale(e extent, unit results.Unit) scale {
	if e.leastPositive == 0 {
		return linearScale(e, unit)
	}
	first := int(math.Floor(math.Log10(e.leastPositive)))
	last := max(int(math.Ceil(math.Log10(e.most))), first+1)
	s := scale{low: math.Pow10(first), high: math.Pow10(last), log: true}
	for power := last; power >= first; power -= 1 + (last-first)/8 {
		s.label(math.Pow10(power), unit)
	}
	return s
}

// logByteScale spans whole powers of two.
func logByteScale(e extent, unit results.Unit) scale {
	first, last := math.Floor(math.Log2(e.leastPositive)), math.Ceil(math.Log2(e.most))
	step := max(math.Ceil((last-first)/4), 1)
	s := scale{low: math.Exp2(last - 4*step), high: math.Exp2(last), log: true}
	for power := last - 4*step; power <= last; power += step {
		s.label(math.Exp2(power), unit)
	}
	return s
}

func (s *scale) label(value float64, unit results.Unit) {
	s.ticks = append(s.ticks, tick{At: percent(100 * s.depth(value)), Text: unit.Format(value)})
}

// depth is 0 at the top of the axis, and 1 at its foot.
func (s *scale) depth(value float64) float64 {
	value = min(max(value, s.low), s.high)
	if s.log {
		return math.Log(s.high/value) / math.Log(s.high/s.low)
	}
	return (s.high - value) / (s.high - s.low)
}
