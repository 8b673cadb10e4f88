package report

import (
	"fmt"
	"math"
	"strings"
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
