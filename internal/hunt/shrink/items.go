package shrink

import (
	"reflect"
	"slices"
	"strings"
)

// This file cuts the settings that choose among several things: lists, and a workload's
// mappings of weights. One that is left out may stand for all, so none is ever emptied.

// noItem is the word for an empty list, where a list has one.
const noItem = "none"

// itemCuts switch things off, one by one.
func itemCuts(_ desk, d draft) (cuts []cut) {
	for _, w := range d.at("workloads").parts {
		for _, choice := range lists(d, w.key) {
			cuts = append(cuts, choiceCuts(d, path{"workloads", w.key}, choice)...)
		}
	}
	for _, at := range d.settings(nil) {
		switch setting, ofWorkload := d.at(at...), at[0] == "workloads" && len(at) == 3; {
		case identity(at) || at.last() == "points":
		case ofWorkload && isWeights(setting):
			cuts = append(cuts, weightCuts(at, setting)...)
		case ofWorkload && isMore(setting, node{text: "0"}), ofWorkload && isMore(setting, node{text: "0%"}):
			cuts = append(cuts, cut{what: at.String() + " 0", apply: func(n node) node { return n.with(at, "0") }})
		case setting.shape == list:
			for _, item := range setting.parts {
				cuts = append(cuts, itemCut(at, item))
			}
		}
	}
	return cuts
}

func itemCut(at path, item node) cut {
	return cut{what: "no " + item.key, in: at.String(), apply: func(n node) node {
		if len(n.at(at...).parts) < 2 {
			return n
		}
		return n.without(at.below(item.key))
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
	cuts := []cut{{what: at.String() + " " + noItem,
		apply: func(n node) node { return n.set(workload, node{key: setting.key, text: noItem}) }}}
	if _, written := d.find(at); written {
		return cuts
	}
	all := node{key: setting.key, shape: list}
	for _, word := range setting.words {
		if word != noItem {
			all.parts = append(all.parts, node{key: word, text: word})
		}
	}
	for _, item := range all.parts {
		drop := itemCut(at, item)
		cuts = append(cuts, cut{what: drop.what, in: drop.in, apply: func(n node) node {
			if _, written := n.find(at); !written {
				n = n.set(workload, all)
			}
			return drop.apply(n)
		}})
	}
	return cuts
}

func isWeights(n node) bool {
	return n.shape == mapping && !slices.ContainsFunc(n.parts, func(part node) bool {
		_, unit, isNumber := quantity(part.value())
		return !isNumber || unit != ""
	})
}

func weighed(n node) []node {
	return slices.DeleteFunc(slices.Clone(n.parts), func(part node) bool { return part.value() == "0" })
}

// weightCuts set weights to zero. Where all are, and so stand for a mix that the scenario
// does not show, they try an even one in its place.
func weightCuts(at path, weights node) (cuts []cut) {
	if len(weighed(weights)) == 0 {
		return []cut{{what: "even weights", in: at.String(), apply: func(n node) node {
			for _, part := range weights.parts {
				n = n.with(at.below(part.key), "1")
			}
			return n
		}}}
	}
	for _, part := range weighed(weights) {
		cuts = append(cuts, cut{what: "no " + part.key, in: at.String(), apply: func(n node) node {
			if len(weighed(n.at(at...))) < 2 {
				return n
			}
			return n.with(at.below(part.key), "0")
		}})
	}
	return cuts
}

// isChoice says whether a path leads into a workload's list or weights.
func isChoice(d draft, at path) bool {
	return at[0] == "workloads" && len(at) >= 3 &&
		(isWeights(d.at(at[:3]...)) || slices.ContainsFunc(lists(d, at[1]), func(l listSetting) bool { return l.key == at[2] }))
}
