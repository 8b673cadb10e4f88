package shrink

import (
	"os"
	"slices"

	"github.com/etcdbench/etcdbench/scenarios"
)

// A draft is a valid scenario, with every default spelled out.
type draft struct {
	node
	scenario *scenarios.Scenario
	// source is the same for drafts that mean the same.
	source string
}

func draftOf(scenario *scenarios.Scenario) (draft, error) {
	source, err := scenario.Marshal()
	if err != nil {
		return draft{}, err
	}
	root, err := parse(source)
	return draft{root, scenario, string(source)}, err
}

// A desk is the name of a file through which scenarios reach their loader.
type desk string

// load says whether the loader takes a scenario.
func (d desk) load(root node) (_ draft, valid bool) {
	defer func() { _ = os.Remove(string(d)) }()
	if os.WriteFile(string(d), root.file(), 0o666) != nil {
		return draft{}, false
	}
	scenario, err := scenarios.Load(string(d))
	if err != nil {
		return draft{}, false
	}
	loaded, err := draftOf(scenario)
	return loaded, err == nil
}

// tidy leaves out each setting that has its default, but for the number of members.
func (d desk) tidy(whole draft) node {
	short := whole.node
	for _, at := range whole.settings(nil) {
		if _, there := short.find(at); !there || slices.Contains([]string{"version", "name", "cluster", "cluster.members"}, at.String()) {
			continue
		}
		if loaded, valid := d.load(short.without(at)); valid && loaded.source == whole.source {
			short = short.without(at)
		}
	}
	return short
}
