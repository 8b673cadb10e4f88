package scenarios

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/series"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
)

// paceForm is a workload's rate: one word, {csv: FILE} or {points: [...]}.
type paceForm struct{}

var paceWord = scalarForm[pace.Pace]{example: "200", parse: unmarshal[pace.Pace]}

func (paceForm) decode(d *decoder, n *yamltree.Node, f field) {
	if n.Kind != yamltree.Mapping {
		paceWord.decode(d, n, f)
		return
	}
	before := len(*d.Problems)
	var given seriesFields
	// The points need a decoder of their own.
	others := &yamltree.Node{At: n.At, Kind: yamltree.Mapping}
	others.Entries = slices.DeleteFunc(slices.Clone(n.Entries), func(e *yamltree.Node) bool { return e.Key == "points" })
	d.decodeFields(others, fieldsOf(reflect.ValueOf(&given), f.label), f.label)
	var whole series.Series
	switch file, inline := n.Get("csv"), n.Get("points"); {
	case len(*d.Problems) > before:
	case (file == nil) == (inline == nil):
		d.Add(n.At, "%s takes one of csv and points; write {csv: FILE} or {points: [[0s, 10], [5s, 200]]}", f.label)
	case file != nil:
		whole = d.decodeCSV(file, given, f.label+".csv")
	case given.Column != "" || given.Decimal != "":
		d.Add(n.At, "%s has points, and column and decimal are for a csv; remove them", f.label)
	default:
		whole = series.Of(d.decodePoints(inline, f.label+".points"))
	}
	if len(*d.Problems) > before {
		return
	}
	points := d.pickSpan(n, whole, f.label)
	d.points += len(points)
	if d.points > maxPoints && len(points) > 0 {
		d.Add(n.At, "%s brings the scenario's rates above the limit of %d points; use a longer step between points", f.label, maxPoints)
	}
	f.value.Set(reflect.ValueOf(pace.Pace{Points: points}))
}

// seriesFields are the keys of a rate that is a mapping.
type seriesFields struct {
	CSV     string             `yaml:"csv" doc:"A file of times and rates, relative to this one."`
	Points  []string           `yaml:"points" doc:"Pairs of a time and a rate."`
	Column  string             `yaml:"column" doc:"The heading of the series to play, if the file has several."`
	Decimal series.DecimalMark `yaml:"decimal" enum:"point,comma" doc:"The file's decimal mark, if its numbers leave that open."`
	From    string             `yaml:"from" doc:"Where the span to play starts: a time as in the file, or an offset such as 40m."`
	To      string             `yaml:"to" doc:"Where the span to play ends."`
}

// pickSpan gives the points between the rate's from and to, or all if it has neither.
func (d *decoder) pickSpan(n *yamltree.Node, whole series.Series, label string) []pace.Point {
	inOrder := slices.IsSortedFunc(whole.Points, func(a, b pace.Point) int { return cmp.Compare(a.At, b.At) })
	if (n.Get("from") == nil && n.Get("to") == nil) || !inOrder {
		// The workload reports points that are out of order.
		return whole.Points
	}
	sound := true
	bound := func(key string, otherwise time.Duration) time.Duration {
		if n.Get(key) == nil {
			return otherwise
		}
		at, err := whole.Locate(n.TextOf(key))
		if err != nil {
			d.Add(n.Where(key), "%s.%s: %v", label, key, err)
			sound = false
		}
		return at
	}
	from, to := bound("from", 0), bound("to", whole.Length())
	switch {
	case !sound:
		return nil
	case from >= to:
		d.Add(n.Where("from"), "%s has an empty span, from %s to %s of the series; put from before to",
			label, units.FormatDuration(from), units.FormatDuration(to))
		return nil
	}
	return whole.Span(from, to)
}

func (d *decoder) decodePoints(n *yamltree.Node, label string) []pace.Point {
	if !d.isList(n, label, "[0s, 10], [5s, 200]", maxPoints) {
		return nil
	}
	if len(n.Items) == 0 {
		d.Add(n.At, "%s is empty; write it like [[0s, 10], [5s, 200]]", label)
	}
	points := make([]pace.Point, len(n.Items))
	for i, item := range n.Items {
		if len(item.Items) != 2 {
			d.Add(item.At, "%s: a point is a time and a rate; write it like [5s, 200]", label)
			continue
		}
		d.decode(item.Items[0], plainField(label, &points[i].At))
		d.decode(item.Items[1], plainField(label, &points[i].Rate))
	}
	return points
}

func (d *decoder) decodeCSV(n *yamltree.Node, given seriesFields, label string) series.Series {
	if d.points > maxPoints {
		// The limit is reported already, and reading on would only cost time.
		d.Add(n.At, "%s was not read, since the scenario has too many points; use a longer step between points", label)
		return series.Series{}
	}
	path := given.CSV
	if !filepath.IsAbs(path) {
		path = filepath.Join(n.At.Source.Dir, path)
	}
	whole, err := series.Read(path, series.Options{Column: given.Column, Decimal: given.Decimal})
	if err != nil {
		d.Add(n.At, "%s: %s: %v", label, path, err)
	}
	return whole
}

func (paceForm) encode(f field) *yamltree.Node {
	rate := valueOf[pace.Pace](f)
	// Only a pace with points has no text.
	if text, err := rate.MarshalText(); err == nil {
		return yamltree.Text(string(text))
	}
	points := yamltree.NewList()
	for _, point := range rate.Points {
		points.Items = append(points.Items, yamltree.NewList(durationForm.write(point.At), rateForm.write(point.Rate)))
	}
	n := yamltree.NewMapping()
	n.Set("points", points)
	return n
}

func (paceForm) schema(field) *jsonschema.Schema {
	point := &jsonschema.Schema{
		Type: "array", MinItems: new(2), MaxItems: new(2),
		PrefixItems: []*jsonschema.Schema{durationForm.schema(field{}), rateForm.schema(field{})},
	}
	mapping := objectSchema(fieldsOf(reflect.ValueOf(&seriesFields{}), ""))
	mapping.OneOf = []*jsonschema.Schema{{Required: []string{"csv"}}, {Required: []string{"points"}}}
	mapping.Properties["points"] = &jsonschema.Schema{
		Type: "array", Items: point, MinItems: new(1), MaxItems: new(maxPoints),
	}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
		rateForm.schema(field{}),
		{Type: "string", Pattern: `^\s*max\s*$|^[^-]+\.\.[^-]+$`},
		mapping,
	}}
}

// checkSeries refuses a series of which a part would not be played.
func (d *decoder) checkSeries(root *yamltree.Node, s *Scenario) {
	for i, spec := range s.Workloads {
		item := root.Get("workloads").Items[i]
		if !d.allDecoded(item) || spec.At >= s.Duration {
			continue
		}
		for _, f := range fieldsOf(reflect.ValueOf(spec), "workloads."+spec.Name) {
			rate, _ := reflect.TypeAssert[pace.Pace](f.value)
			if len(rate.Points) == 0 || isSavedRate(root, item, item.Get(f.key)) {
				continue
			}
			// Exports round their times to seconds, so an end that is as near to the last row is at it.
			var slack time.Duration
			if last := len(rate.Points) - 1; last > 1 && item.Get(f.key).Get("csv") != nil {
				slack = min((rate.Points[last].At-rate.Points[last-1].At)/2, time.Second)
			}
			if problem := unplayed(rate.Points, cmp.Or(spec.For, s.Duration-spec.At), slack); problem != "" {
				d.Add(item.Where(f.key), "%s %s", f.label, problem)
			}
		}
	}
}

// unplayed says what a workload of that length would leave out, if anything.
func unplayed(points []pace.Point, length, slack time.Duration) string {
	if last := points[len(points)-1].At; last-slack > length {
		peak := slices.MaxFunc(points, func(a, b pace.Point) int { return cmp.Compare(a.Rate, b.Rate) })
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
