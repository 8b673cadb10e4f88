package fidelity

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
)

// tolerance is how far a figure of the imitation may be from the real one.
const tolerance = 0.10

// A figure is one line of the comparison.
type figure struct {
	name           string
	imitated, real float64
}

func (f figure) difference() float64 {
	if f.imitated == f.real {
		return 0
	}
	return f.imitated/f.real - 1
}

// compare gives the figures of a pattern's two runs, and what is wrong with the imitation.
func compare(p pattern, imitated, genuine traffic) (figures []figure, problems []string) {
	if len(imitated.objects) == 0 || len(genuine.objects) == 0 {
		return nil, []string{"a run wrote no key below " + p.keys}
	}
	each := func(name string, a, b int64) {
		figures = append(figures, figure{name, float64(a) / float64(len(imitated.objects)), float64(b) / float64(len(genuine.objects))})
	}
	shapes := func(a, b map[shape]int) []shape {
		all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
		slices.SortFunc(all, func(x, y shape) int { return strings.Compare(x.name(), y.name()) })
		all = slices.DeleteFunc(slices.Compact(all), p.exempts)
		for _, s := range all {
			if b[s] == 0 {
				problems = append(problems, fmt.Sprintf("the imitation sends %s, and the real server never does", s.name()))
			}
		}
		return all
	}

	figures = append(figures, figure{"Objects written, in all", float64(len(imitated.objects)), float64(len(genuine.objects))})
	for _, s := range shapes(imitated.watches, genuine.watches) {
		figures = append(figures, figure{s.name() + ", in all", float64(imitated.watches[s]), float64(genuine.watches[s])})
	}
	for _, s := range shapes(imitated.requests, genuine.requests) {
		each(s.name(), int64(imitated.requests[s]), int64(genuine.requests[s]))
	}
	each("All transactions", imitated.transactions, genuine.transactions)
	each("Bytes written", imitated.written, genuine.written)
	each("Watch bytes", imitated.watched, genuine.watched)
	each("Database growth", imitated.growth, genuine.growth)

	for _, f := range figures {
		if math.Abs(f.difference()) > tolerance {
			problems = append(problems, fmt.Sprintf("%s: %s imitated, %s real", f.name, number(f.imitated), number(f.real)))
		}
	}
	// A race inside the real server decides how many there are, so two of its own runs
	// differ by more than the tolerance. They are judged among all transactions.
	if imitated.outdated+genuine.outdated > 0 {
		each("DELETE from an outdated cache (a race)", imitated.outdated, genuine.outdated)
	}
	return figures, problems
}

const tableHead = "| Pattern | For each object | Imitated | Real | Difference |\n|---|---|--:|--:|--:|\n"

func tableRows(p pattern, figures []figure) string {
	var rows strings.Builder
	title := "`" + p.name + "`"
	for _, f := range figures {
		fmt.Fprintf(&rows, "| %s | %s | %s | %s | %+.1f%% |\n", title, f.name, number(f.imitated), number(f.real), 100*f.difference())
		title = ""
	}
	return rows.String()
}

func number(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}

func TestFidelityComparisonCanFail(t *testing.T) {
	sound := func() traffic {
		return traffic{
			requests: map[shape]int{create: 100, get: 100}, watches: map[shape]int{cacheWatch: 1},
			objects: map[string]bool{"a": true, "b": true}, transactions: 100, written: 1000, watched: 2000, growth: 3000,
		}
	}
	pods, events := patterns[0], patterns[1]
	for _, c := range []struct {
		name    string
		pattern pattern
		change  func(*traffic)
		want    string
	}{
		{"the same", pods, func(*traffic) {}, ""},
		{"within the tolerance", pods, func(x *traffic) { x.requests[get], x.written = 109, 910 }, ""},
		{"the checker's watch on events", events, func(x *traffic) { x.watches[checkersWatch] = 1 }, ""},
		{"that watch on pods", pods, func(x *traffic) { x.watches[checkersWatch] = 1 }, "the real server never does"},
		{"one request of another shape", pods, func(x *traffic) { x.requests["PutRequest{key value}"] = 1 }, "sends `PutRequest{key value}`"},
		{"a shape left out", pods, func(x *traffic) { delete(x.requests, get) }, "GET: 0 imitated, 50 real"},
		{"more of a shape", pods, func(x *traffic) { x.requests[create] = 111 }, "CREATE: 55.5 imitated"},
		{"a second watch", pods, func(x *traffic) { x.watches[cacheWatch] = 2 }, "WATCH, in all"},
		{"a few outdated deletes", pods, func(x *traffic) { x.outdated, x.transactions = 9, 109 }, ""},
		{"many outdated deletes", pods, func(x *traffic) { x.outdated, x.transactions = 11, 111 }, "All transactions"},
		{"smaller values", pods, func(x *traffic) { x.written = 890 }, "Bytes written"},
		{"no previous values", pods, func(x *traffic) { x.watched = 1000 }, "Watch bytes"},
		{"more growth", pods, func(x *traffic) { x.growth = 3400 }, "Database growth"},
		{"fewer objects", pods, func(x *traffic) { delete(x.objects, "b") }, "Objects written"},
		{"nothing recorded", pods, func(x *traffic) { *x = traffic{} }, "wrote no key"},
	} {
		imitated := sound()
		c.change(&imitated)
		_, problems := compare(c.pattern, imitated, sound())
		if got := strings.Join(problems, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: the problems are %q, want %q", c.name, got, c.want)
		}
	}
}
