package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/etcdbench/etcdbench/results"
)

// colors is the number of line colours in the style sheet.
const colors = 6

// chart is one figure, for the template "chart". Without a Plot it shows only its words.
// timeAxis makes those over time, and percentileChart and stepChart the other two kinds.
type chart struct {
	Title, Caption string
	// Legend starts with a key for each of the Plot's lines, in their order.
	Legend []key
	Plot   *plot
}

// key is an entry of a legend: a line, or a box if Filled. Class gives its colour and dashes.
type key struct {
	Name, Class string
	Filled      bool
}

// plot is what charts.js gets, as JSON. It has one of Time, Percentiles and Steps.
type plot struct {
	Unit results.Unit `json:"unit"`
	Log  bool         `json:"log"`

	Time        *timePlot `json:"time,omitempty"`
	Percentiles []points  `json:"percentiles,omitempty"`
	Steps       *stepPlot `json:"steps,omitempty"`
}

// number is written to five digits, and as null if it is not finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) { return n.appendTo(nil), nil }

func (n number) appendTo(text []byte) []byte {
	if !finite(float64(n)) {
		return append(text, "null"...)
	}
	return strconv.AppendFloat(text, float64(n), 'g', 5, 64)
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// classOf tells lines apart by colour, and by dashes once the colours run out.
func classOf(i int) string {
	return fmt.Sprintf("c%d%s", i%colors, []string{"", " dashed", " dotted"}[i/colors%3])
}

func shortened(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// percentileLine is one curve of latency. An empty class means the next colour.
type percentileLine struct {
	name, class string
	curve       []results.Percentile
}

// points has the number of nines in X, which is 2 for p99, and the latency in Y.
type points struct {
	X []number `json:"x"`
	Y []number `json:"y"`
}

// percentileChart overlays curves of latency. It stretches the tail, as HdrHistogram's plots do.
func percentileChart(title, caption string, lines ...percentileLine) chart {
	c := chart{Title: title, Caption: caption, Plot: &plot{Unit: results.Seconds, Log: true}}
	for i, line := range lines {
		if len(line.curve) == 0 {
			continue
		}
		var p points
		for _, point := range line.curve {
			p.X = append(p.X, number(math.Log10(point.OneIn)))
			p.Y = append(p.Y, number(point.Latency))
		}
		c.Plot.Percentiles = append(c.Plot.Percentiles, p)
		c.Legend = append(c.Legend, key{Name: line.name, Class: cmp.Or(line.class, classOf(i))})
	}
	if len(c.Legend) == 0 {
		return chart{Title: title, Caption: "No operation has a latency."}
	}
	return c
}

// stepLine is a metric at each step of a setting. runs[i] has its value in each run at
// step i, and may be empty. An empty class means the next colour.
type stepLine struct {
	name, class string
	runs        [][]float64
}

type stepPlot struct {
	Setting string   `json:"setting"`
	Labels  []string `json:"labels"`
	// Unordered has each median marked on its own, in place of a line through them.
	Unordered bool `json:"unordered,omitempty"`
	// Runs has the sorted values of each line at each step.
	Runs [][][]number `json:"runs"`
}

// stepChart shows a metric against the evenly spaced, labelled steps of a setting. Each run is
// a dot, a bar spans a step's runs, and a line joins the medians. It breaks at a step with no run.
func stepChart(title string, unit results.Unit, setting string, labels []string, lines ...stepLine) chart {
	steps := &stepPlot{Setting: setting, Labels: labels}
	c := chart{Title: title, Plot: &plot{Unit: unit, Steps: steps}}
	var all []number
	for n, line := range lines {
		runs := make([][]number, len(labels))
		for i := range labels {
			runs[i] = []number{}
			if i >= len(line.runs) {
				continue
			}
			for _, value := range slices.Sorted(slices.Values(line.runs[i])) {
				if finite(value) {
					runs[i] = append(runs[i], number(value))
				}
			}
			all = append(all, runs[i]...)
		}
		steps.Runs = append(steps.Runs, runs)
		c.Legend = append(c.Legend, key{Name: line.name, Class: cmp.Or(line.class, classOf(n))})
	}
	if len(all) == 0 {
		return chart{Title: title, Caption: "No run measured this."}
	}
	// Beyond this ratio, a linear axis would flatten the low end, where a knee begins.
	const wide = 30
	if least := slices.Min(all); least > 0 && slices.Max(all) > wide*least {
		c.Plot.Log = true
		c.Caption = "Log scale."
	}
	return c
}
