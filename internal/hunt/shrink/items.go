package shrink

import (
	"reflect"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// This file cuts the settings that choose among several things: lists, and a workload's
// mappings of weights. One that is left out may stand for all, so none is ever emptied.

// noItem is the word for an empty list, where a list has one.
const noItem = "none"

// itemCuts switch things off, one by one.
func itemCuts(_ loader, d draft) (cuts []cut) {
	for _, w := range d.scenario.Workloads {
		for _, choice := range lists(d, w.Name) {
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

// A listSetting is one of a workload's, with the words that it allows, if they are known.
type listSetting struct {
	key   string
	words []string
}

// lists asks a workload's type, since a list may be left out, or written as its one item.
func lists(d draft, workload string) (found []listSetting) {
	for _, w := range d.scenario.Workloads {
		for _, f := range reflect.VisibleFields(reflect.TypeOf(w.Settings).Elem()) {
			if key := f.Tag.Get("yaml"); w.Name == workload && key != "" && f.Type.Kind() == reflect.Slice {
				found = append(found, listSetting{key, strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })})
			}
		}
	}
	return found
}

// choiceCuts empty a list that has a word for that. If such a list is left out, it stands
// for all the other words, and they write those out so that each can be dropped.
func choiceCuts(d draft, workload path, setting listSetting) []cut {
	if !slices.Contains(setting.words, noItem) {
		return nil
	}
	at := workload.below(setting.key)
	cuts := []cut{{what: at.String() + " " + noItem, apply: func(n *yamltree.Node) {
		n.Lookup(workload...).Set(setting.key, yamltree.Text(noItem))
	}}}
	if has(d.root, at...) {
		return cuts
	}
	all := yamltree.TextList(slices.DeleteFunc(setting.words, func(word string) bool { return word == noItem }))
	for _, item := range all.Items {
		item.Key = item.Text
		drop := itemCut(at, item.Key)
		cuts = append(cuts, cut{what: drop.what, in: drop.in, apply: func(n *yamltree.Node) {
			if !has(n, at...) {
				n.Lookup(workload...).Set(setting.key, all.Clone())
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
		slices.ContainsFunc(lists(d, at[1]), func(l listSetting) bool { return l.key == at[2] }))
}
