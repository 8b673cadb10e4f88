// Package sweep runs a scenario at each combination of some settings, keeps the runs
// in a directory from which it can go on, and sums them up.
//
// Prepare checks every combination before the first run, and takes a fingerprint of each. The runs
// go in rounds with one seed each, in an order that cancels a drift of the machine. sweep.json
// holds the plan and the run under way, so a sweep that was cut goes on where it stopped, and
// one with other fingerprints is refused. The Table has a row for each combination; with a
// baseline, package compare decides the outcome.
package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
)

// The limits of a sweep, which catch a slip before it costs days.
const (
	maxCombinations = 1000
	MaxRepeat       = 1000
)

// An Axis is a setting and the values that it takes.
type Axis struct {
	Path   string   `json:"path"`
	Values []string `json:"values"`
}

// ParseAxes reads texts of the form PATH=A,B,C. A path loses the dashes of a flag.
func ParseAxes(texts []string) ([]Axis, error) {
	var axes []Axis
	combinations := 1
	for _, text := range texts {
		path, list, found := strings.Cut(text, "=")
		if path = strings.TrimPrefix(strings.TrimSpace(path), "--"); !found || path == "" {
			return nil, fmt.Errorf("--vary %s is not PATH=A,B,C; write it like cluster.members=3,5", text)
		}
		if slices.ContainsFunc(axes, func(a Axis) bool { return a.Path == path }) {
			return nil, fmt.Errorf("--vary names %s twice; give all its values in one list", path)
		}
		values, closed := splitValues(list)
		if !closed {
			return nil, fmt.Errorf("--vary %s has a bracket or a quote without its partner", text)
		}
		for i, value := range values {
			if value == "" {
				return nil, fmt.Errorf("--vary %s has an empty value; write one, or null to remove the setting", text)
			}
			if slices.Contains(values[:i], value) {
				return nil, fmt.Errorf("--vary %s has %s twice; use --repeat for more runs", path, value)
			}
		}
		if combinations *= len(values); combinations > maxCombinations {
			return nil, fmt.Errorf("--vary gives more than %d combinations; split the sweep", maxCombinations)
		}
		axes = append(axes, Axis{path, values})
	}
	return axes, nil
}

// splitValues splits at the commas outside brackets and quotes. As in YAML, a quote
// in the middle of a word opens nothing.
func splitValues(list string) (values []string, closed bool) {
	var depth, start int
	var quote byte
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case quote == '"' && c == '\\', quote == '\'' && strings.HasPrefix(list[i:], "''"):
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case (c == '"' || c == '\'') && (i == 0 || strings.IndexByte(",[{: ", list[i-1]) >= 0):
			quote = c
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			values, start = append(values, strings.TrimSpace(list[start:i])), i+1
		}
	}
	return append(values, strings.TrimSpace(list[start:])), depth == 0 && quote == 0
}

// A Combination has one value for each axis.
type Combination []string

// combine gives the product of the axes. The last one changes fastest.
func combine(axes []Axis) []Combination {
	product := []Combination{nil}
	for _, axis := range axes {
		var longer []Combination
		for _, c := range product {
			for _, value := range axis.Values {
				longer = append(longer, append(slices.Clone(c), value))
			}
		}
		product = longer
	}
	return product
}

// label gives the settings as PATH=VALUE.
func (c Combination) label(axes []Axis) string {
	parts := make([]string, len(c))
	for i, value := range c {
		parts[i] = axes[i].Path + "=" + value
	}
	return words.Printable(strings.Join(parts, " "))
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._]+`)

// dirName is the name of the combination's directory. Its number keeps it apart from
// others whose values are tidied to the same text.
func (c Combination) dirName(index int) string {
	name := strings.Trim(unsafeInName.ReplaceAllString(strings.Join(c, "-"), "-"), "-")
	// The ends of paths differ more often than their beginnings.
	return fmt.Sprintf("%d-%s", index+1, name[max(0, len(name)-48):])
}

// A Slot is the place of one run. Both numbers count from 0.
type Slot struct {
	Combination int `json:"combination"`
	Round       int `json:"round"`
}

// schedule orders the runs. Every other round goes backwards, so that a steady drift
// of the machine cancels out, and each pair of rounds starts one further on.
func schedule(combinations, rounds int) []Slot {
	var slots []Slot
	for round := range rounds {
		shift := round / 2
		if combinations == 2 {
			// A shift would undo the reversal.
			shift = 0
		}
		for i := range combinations {
			slots = append(slots, Slot{(i + shift) % combinations, round})
		}
		if round%2 == 1 {
			slices.Reverse(slots[round*combinations:])
		}
	}
	return slots
}

// A Pair is two combinations, by their indexes, that differ in the baseline's axis only.
type Pair struct{ Old, New int }

// Pairs matches each combination with its baseline, which is given as VALUE or PATH=VALUE.
func Pairs(axes []Axis, baseline string) ([]Pair, error) {
	on, value := -1, ""
	for i, axis := range axes {
		named := strings.TrimPrefix(strings.TrimPrefix(baseline, "--"+axis.Path+"="), axis.Path+"=")
		if !slices.Contains(axis.Values, named) {
			continue
		}
		if on >= 0 {
			return nil, fmt.Errorf("--baseline %s is a value of both %s and %s; write it as PATH=VALUE", baseline, axes[on].Path, axis.Path)
		}
		on, value = i, named
	}
	if on < 0 {
		return nil, fmt.Errorf("--baseline %s is not among the values of --vary; write one of them as it stands there", baseline)
	}
	if len(axes[on].Values) == 1 {
		return nil, fmt.Errorf("--baseline %s has nothing to be compared with; give %s a second value", baseline, axes[on].Path)
	}
	var pairs []Pair
	all := combine(axes)
	for i, c := range all {
		if c[on] != value {
			old := slices.Clone(c)
			old[on] = value
			pairs = append(pairs, Pair{slices.IndexFunc(all, func(c Combination) bool { return slices.Equal(c, old) }), i})
		}
	}
	return pairs, nil
}
