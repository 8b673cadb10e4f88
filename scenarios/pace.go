package scenarios

import (
	"path/filepath"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/workload"
)

// paceForm is a workload's rate: one word, {csv: FILE} or {points: [...]}.
type paceForm struct{}

var paceWord = scalarForm[workload.Pace]{example: "200", parse: unmarshal[workload.Pace]}

func (paceForm) name() string { return "pace" }

func (paceForm) decode(d *decoder, n *node, f field) {
	if n.shape != mapping {
		paceWord.decode(d, n, f)
		return
	}
	if len(n.entries) != 1 {
		d.add(n.at, "%s takes one of csv and points; write {csv: FILE} or {points: [[0s, 10], [5s, 200]]}", f.label)
		return
	}
	var points []workload.Point
	switch e := n.entries[0]; e.key {
	case "csv":
		points = d.decodeCSV(e.value, f.label+".csv")
	case "points":
		points = d.decodePoints(e.value, f.label+".points")
	default:
		d.add(e.at, "unknown field %s in %s; %s", quote(e.key), f.label, suggest(e.key, []string{"csv", "points"}))
	}
	if d.points += len(points); d.points > maxPoints && len(points) > 0 {
		d.add(n.at, "%s brings the scenario's rates above the limit of %d points; use a longer step between points", f.label, maxPoints)
	}
	f.value.Set(reflect.ValueOf(workload.Pace{Points: points}))
}

func (d *decoder) decodePoints(n *node, label string) []workload.Point {
	if !d.isList(n, label, "[0s, 10], [5s, 200]", maxPoints) {
		return nil
	}
	if len(n.items) == 0 {
		d.add(n.at, "%s is empty; write it like [[0s, 10], [5s, 200]]", label)
	}
	points := make([]workload.Point, len(n.items))
	for i, item := range n.items {
		if len(item.items) != 2 {
			d.add(item.at, "%s: a point is a time and a rate; write it like [5s, 200]", label)
			continue
		}
		d.decode(item.items[0], plainField(label, &points[i].At))
		d.decode(item.items[1], plainField(label, &points[i].Rate))
	}
	return points
}

func (d *decoder) decodeCSV(n *node, label string) []workload.Point {
	var path string
	if !d.decode(n, plainField(label, &path)) {
		return nil
	}
	if d.points > maxPoints {
		// The limit is reported already, and reading on would only cost time.
		d.add(n.at, "%s was not read, since the scenario has too many points; use a longer step between points", label)
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(n.at.source.dir, path)
	}
	points, err := readRates(path)
	if err != nil {
		d.add(n.at, "%s: %s: %v", label, path, err)
	}
	return points
}

func (paceForm) encode(f field) *node {
	pace := valueOf[workload.Pace](f)
	// Only a pace with points has no text.
	if text, err := pace.MarshalText(); err == nil {
		return textNode(string(text))
	}
	points := listNode()
	for _, point := range pace.Points {
		points.items = append(points.items, listNode(durationForm.write(point.At), rateForm.write(point.Rate)))
	}
	n := &node{shape: mapping}
	n.set("points", points)
	return n
}

func (paceForm) schema(field) *jsonschema.Schema {
	point := &jsonschema.Schema{
		Type: "array", MinItems: new(2), MaxItems: new(2),
		PrefixItems: []*jsonschema.Schema{durationForm.schema(field{}), rateForm.schema(field{})},
	}
	series := objectSchema(nil)
	series.MinProperties, series.MaxProperties = new(1), new(1)
	series.Properties["csv"] = &jsonschema.Schema{Type: "string", Description: "A file of times and rates, relative to this one."}
	series.Properties["points"] = &jsonschema.Schema{Type: "array", Items: point, MinItems: new(1), MaxItems: new(maxPoints)}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
		rateForm.schema(field{}),
		{Type: "string", Pattern: `^\s*max\s*$|^[^-]+\.\.[^-]+$`},
		series,
	}}
}
