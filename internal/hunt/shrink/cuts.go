package shrink

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
)

// A cut is one way to make a scenario smaller. It knows the scenario's structure and
// hardly any of its settings: the loader says whether what it leaves is valid.
type cut struct {
	// what says what it does, and in to which list, if it concerns the items of one.
	what, in string
	apply    func(root *yamltree.Node)
}

// name is the same for the same cut of another draft.
func (c cut) name() string {
	if c.in == "" {
		return c.what
	}
	return c.what + " in " + c.in
}

// A stage is the cuts of one sort.
type stage struct {
	name string
	cuts func(loader, draft) []cut
	// together is set where most cuts are harmless, so that several are tried at once.
	together bool
}

// stages has the big cuts first. They get a second chance, since what needed a part may be
// gone by then, and a failure may have stayed away by chance. Times and numbers come
// last: they use up the margin by which it fails, and after that every cut seems to lose it.
var stages = []stage{
	{"parts", partCuts, false}, {"defaults", defaultCuts, true}, {"items", itemCuts, true},
	{"parts", partCuts, false}, {"time", timeCuts, false}, {"numbers", numberCuts, true},
}

func removal(at ...string) func(*yamltree.Node) {
	return func(root *yamltree.Node) { root.Remove(at...) }
}

// assignment changes a scalar, if it is there.
func assignment(text string, at ...string) func(*yamltree.Node) {
	return func(root *yamltree.Node) { root.Lookup(at...).Text = text }
}

// partCuts take out faults, workloads and members.
func partCuts(_ loader, d draft) []cut {
	// A scenario without the field would get the defaults.
	cuts := []cut{{what: "no expectations", apply: func(n *yamltree.Node) { n.Lookup("expect").Items = nil }}}
	if len(d.scenario.Faults) > 1 {
		cuts = append(cuts, cut{what: "no faults", apply: removal("faults")})
	}
	// A fault may follow from an earlier one, which cannot go before it.
	for _, f := range slices.Backward(d.scenario.Faults) {
		cuts = append(cuts, cut{what: "no fault " + f.Name, apply: removal("faults", f.Name)})
	}
	for _, w := range slices.Backward(d.scenario.Workloads) {
		cuts = append(cuts, cut{what: "no workload " + w.Name, apply: removal("workloads", w.Name)})
	}
	for _, most := range []int{1, 3, 5} {
		cuts = append(cuts, cut{what: fmt.Sprintf("cluster.members %d", most), apply: func(n *yamltree.Node) {
			members := n.Lookup("cluster", "members")
			now, _ := strconv.Atoi(members.Text)
			members.Text = strconv.Itoa(min(now, most))
		}})
	}
	return cuts
}

// shortestRun is the duration below which a run gets no cheaper, and no easier to read.
const shortestRun = 500 * time.Millisecond

// timeCuts end the run sooner, and bring its parts forward if they must.
func timeCuts(loader, draft) []cut {
	shorter := func(name string, share float64, keys ...string) cut {
		return cut{what: name, apply: func(n *yamltree.Node) {
			if d, _ := units.ParseDuration(n.TextOf("duration")); time.Duration(float64(d)*share) < shortestRun {
				return
			}
			for _, at := range settingsIn(n, nil) {
				ofRun := at.String() == "duration" || at.String() == "warmup"
				ofSpec := len(at) == 3 && at[0] != "cluster" && slices.Contains(keys, at.last())
				if d, err := units.ParseDuration(n.TextOf(at...)); err == nil && (ofRun || ofSpec) {
					n.Lookup(at...).Text = scaled(d, share)
				}
			}
		}}
	}
	return []cut{
		shorter("half the duration, with earlier starts", 0.5, "at"),
		shorter("half of every time", 0.5, "at", "for", "every"),
		shorter("three quarters of the duration", 0.75),
	}
}

// scaled keeps a duration round enough to read.
func scaled(d time.Duration, share float64) string {
	d = time.Duration(float64(d) * share)
	unit := time.Millisecond
	for unit < time.Second && d >= 100*unit {
		unit *= 10
	}
	return units.FormatDuration(d.Truncate(unit))
}

// isEssential is true of what a scenario, a workload or a fault keeps, or loses only to another stage.
func isEssential(at path) bool {
	if len(at) == 1 {
		return at[0] != "warmup"
	}
	return at[0] == "expect" || at.String() == "cluster.members" || len(at) == 3 && (at[2] == "type" || at[2] == "name")
}

// defaultCuts take settings back to their defaults, unless that asks for more of something.
func defaultCuts(l loader, d draft) (cuts []cut) {
	for _, at := range settingsIn(l.withoutDefaults(d), nil) {
		if isEssential(at) || at.last() == "flags" || isChoice(d, at) {
			continue
		}
		reset, valid := l.load(d.root, removal(at...))
		if !valid || at[0] != "workloads" || !isMore(reset.root.TextOf(at...), d.root.TextOf(at...)) {
			cuts = append(cuts, cut{what: "default " + at.String(), apply: removal(at...)})
		}
	}
	return cuts
}

// isMore compares two counts, rates or shares.
func isMore(a, b string) bool {
	x, unit, isNumber := quantity(a)
	y, otherUnit, _ := quantity(b)
	return isNumber && x > y && unit == otherUnit && slices.Contains([]string{"", "/s", "%"}, unit)
}

// numberCuts halve the numbers that differ from their defaults. They leave the
// cluster's limits, intervals and weights, where less is not simpler.
func numberCuts(l loader, d draft) (cuts []cut) {
	for _, at := range settingsIn(l.withoutDefaults(d), nil) {
		isLimit := at[0] == "cluster" && !slices.Contains(at, "preload") || slices.Contains(at, "flags")
		if isEssential(at) || isLimit || at.last() == "every" || isChoice(d, at) {
			continue
		}
		cuts = append(cuts, cut{what: "half of " + at.String(), apply: func(n *yamltree.Node) {
			if half, possible := halve(n.TextOf(at...)); possible {
				n.Lookup(at...).Text = half
			}
		}})
	}
	return cuts
}

var numberAndUnit = regexp.MustCompile(`^(\d+(?:\.\d+)?)([A-Za-z/%]*)$`)

func quantity(text string) (number float64, unit string, isNumber bool) {
	match := numberAndUnit.FindStringSubmatch(text)
	if match == nil {
		return 0, "", false
	}
	number, err := strconv.ParseFloat(match[1], 64)
	return number, match[2], err == nil
}

// halve stops where a number is as plain as it gets, and never reaches zero, which often means off.
func halve(text string) (half string, possible bool) {
	number, unit, isNumber := quantity(text)
	if d, err := units.ParseDuration(text); err == nil && (unit != "" || !isNumber) {
		return scaled(d, 0.5), d >= 200*time.Millisecond
	}
	var size units.Size
	if unit != "" && size.UnmarshalText([]byte(text)) == nil {
		return (size / 2).String(), size >= 128
	}
	return strconv.FormatInt(int64(number/2), 10) + unit, isNumber && number >= 2
}

// noItem is the word for an empty list, where a list has one.
const noItem = "none"

// itemCuts switch things off, one by one, in the settings that choose among several: lists, and a
// workload's mappings of weights. One that is left out may stand for all, so none is ever emptied.
func itemCuts(_ loader, d draft) (cuts []cut) {
	for _, w := range d.scenario.Workloads {
		for _, choice := range listsOf(d, w.Name) {
			cuts = append(cuts, choiceCuts(d, path{"workloads", w.Name}, choice)...)
		}
	}
	for _, at := range settingsIn(d.root, nil) {
		switch setting, ofWorkload := d.root.Lookup(at...), at[0] == "workloads" && len(at) == 3; {
		case isEssential(at) || at.last() == "points":
		case ofWorkload && isWeights(setting):
			cuts = append(cuts, weightCuts(at, setting)...)
		case ofWorkload && (isMore(setting.Text, "0") || isMore(setting.Text, "0%")):
			cuts = append(cuts, cut{what: at.String() + " 0", apply: assignment("0", at...)})
		default:
			for _, item := range setting.Items {
				cuts = append(cuts, itemCut(at, item.Key))
			}
		}
	}
	return cuts
}

func itemCut(at path, key string) cut {
	return cut{what: "no " + key, in: at.String(), apply: func(n *yamltree.Node) {
		if list := n.Lookup(at...); len(list.Items) > 1 {
			list.Remove(key)
		}
	}}
}

// listsOf asks a workload's type for the settings that are lists, since one may be left out,
// or written as its one item.
func listsOf(d draft, workload string) (lists []reflect.StructTag) {
	for _, w := range d.scenario.Workloads {
		for _, f := range reflect.VisibleFields(reflect.TypeOf(w.Settings).Elem()) {
			if w.Name == workload && f.Tag.Get("yaml") != "" && f.Type.Kind() == reflect.Slice {
				lists = append(lists, f.Tag)
			}
		}
	}
	return lists
}

// choiceCuts empty a list that has a word for that. If such a list is left out, it stands
// for all the other words, and they write those out so that each can be dropped.
func choiceCuts(d draft, workload path, setting reflect.StructTag) []cut {
	key, allowed := setting.Get("yaml"), strings.Split(setting.Get("enum"), ",")
	if !slices.Contains(allowed, noItem) {
		return nil
	}
	at := workload.below(key)
	cuts := []cut{{what: at.String() + " " + noItem, apply: func(n *yamltree.Node) {
		n.Lookup(workload...).Set(key, yamltree.Text(noItem))
	}}}
	if has(d.root, at...) {
		return cuts
	}
	all := yamltree.TextList(slices.DeleteFunc(allowed, func(word string) bool { return word == noItem }))
	for _, item := range all.Items {
		item.Key = item.Text
		drop := itemCut(at, item.Key)
		cuts = append(cuts, cut{what: drop.what, in: drop.in, apply: func(n *yamltree.Node) {
			if !has(n, at...) {
				n.Lookup(workload...).Set(key, all.Clone())
			}
			drop.apply(n)
		}})
	}
	return cuts
}

func isWeights(n *yamltree.Node) bool {
	return n.Kind == yamltree.Mapping && !slices.ContainsFunc(n.Entries, func(part *yamltree.Node) bool {
		_, unit, isNumber := quantity(part.Text)
		return !isNumber || unit != ""
	})
}

// aboveZero gives the weights that count.
func aboveZero(n *yamltree.Node) []*yamltree.Node {
	return slices.DeleteFunc(slices.Clone(n.Entries), func(part *yamltree.Node) bool { return part.Text == "0" })
}

// weightCuts set weights to zero. Where all are, and so stand for a mix that the scenario
// does not show, they try an even one in its place.
func weightCuts(at path, weights *yamltree.Node) (cuts []cut) {
	if len(aboveZero(weights)) == 0 {
		return []cut{{what: "even weights", in: at.String(), apply: func(n *yamltree.Node) {
			for _, part := range n.Lookup(at...).Entries {
				part.Text = "1"
			}
		}}}
	}
	for _, part := range aboveZero(weights) {
		cuts = append(cuts, cut{what: "no " + part.Key, in: at.String(), apply: func(n *yamltree.Node) {
			if left := n.Lookup(at...); len(aboveZero(left)) > 1 {
				left.Lookup(part.Key).Text = "0"
			}
		}})
	}
	return cuts
}

// isChoice says whether a path leads into a workload's list or weights.
func isChoice(d draft, at path) bool {
	return at[0] == "workloads" && len(at) >= 3 && (isWeights(d.root.Lookup(at[:3]...)) ||
		slices.ContainsFunc(listsOf(d, at[1]), func(tag reflect.StructTag) bool { return tag.Get("yaml") == at[2] }))
}
