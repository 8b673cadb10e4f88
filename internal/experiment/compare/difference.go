package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/results"
)

// Setting is one fact of a run's set-up.
type Setting struct{ Name, Value string }

// Difference is a setting that not all runs share. Each side lists its distinct
// values, so more than one means that the side itself is mixed.
type Difference struct {
	Setting string   `json:"setting"`
	Old     []string `json:"old"`
	New     []string `json:"new"`
}

// parseSettings lists what a saved scenario file sets, but for its seed and names. It
// knows no schema, so it reads the file of any version, and adds no default of today's.
func parseSettings(scenario []byte) ([]Setting, error) {
	var problems yamltree.Problems
	root := yamltree.Parse(string(scenario), &yamltree.Source{Name: resultdir.ScenarioFile}, &problems)
	if root == nil || root.Kind == yamltree.Scalar || root.Kind == yamltree.List {
		return nil, cmp.Or(problems.Err(), errors.New("it is not a mapping"))
	}
	for _, key := range []string{"seed", "variant", "description", "question"} {
		root.Remove(key)
	}
	return flatten(root), problems.Err()
}

// flatten names settings as --set does: an item of a list by its name, if it has one.
func flatten(n *yamltree.Node, path ...string) (settings []Setting) {
	if n.Kind == yamltree.Scalar {
		return []Setting{{strings.Join(path, "."), n.Text}}
	}
	for i, part := range n.Parts() {
		// A default expectation is nobody's choice.
		if part.Key != "name" && part.TextOf("default") != "true" {
			name := cmp.Or(part.Key, part.TextOf("name"), strconv.Itoa(i))
			settings = append(settings, flatten(part, append(path, name)...)...)
		}
	}
	return settings
}

func setupOf(r *results.Result) []Setting {
	m := r.Machine
	settings := []Setting{
		{"scenario", title(r.Scenario, r.Variant)}, {"etcdbench", r.Tool},
		{"machine", fmt.Sprintf("%s/%s with %d CPUs", m.OS, m.Arch, m.CPUs)}, {"kernel", m.Kernel}, {"Go", m.Go},
	}
	if c := r.Cluster; c != nil {
		settings = append(settings,
			Setting{"etcd", c.Version}, Setting{"target", c.Target}, Setting{"members", strconv.Itoa(len(c.Members))},
			Setting{"quota", results.Bytes.Format(float64(c.Quota))})
		if len(c.Members) > 0 {
			settings = append(settings, Setting{"file system", c.Members[0].FileSystem}, Setting{"device", c.Members[0].Device})
		}
	}
	if c := r.ControlPlane; c != nil {
		settings = append(settings, Setting{"kube-apiserver", c.Version}, Setting{"API servers", strconv.Itoa(len(c.Servers))})
	}
	if r.Merge != nil {
		settings = append(settings, Setting{"shards", strconv.Itoa(r.Merge.Count)})
	}
	var viaAPI []string
	for _, w := range r.Workloads {
		if w.Via != "" {
			viaAPI = append(viaAPI, w.Name)
		}
	}
	return append(settings, Setting{"via the API", results.NamesOf(viaAPI...).String()})
}

func differences(before, after []Run) []Difference {
	// A run without its scenario file would seem to differ in every setting.
	withFile := func(runs []Run) []Run {
		return slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Settings == nil })
	}
	return append(
		differing(before, after, func(r Run) []Setting { return setupOf(r.Result) }),
		differing(withFile(before), withFile(after), func(r Run) []Setting { return r.Settings })...)
}

func differing(before, after []Run, settingsOf func(Run) []Setting) []Difference {
	found := []Difference{}
	if len(before) == 0 || len(after) == 0 {
		return found
	}
	values := func(runs []Run, name string) []string {
		all := make([]string, len(runs))
		for i, run := range runs {
			settings := settingsOf(run)
			if at := slices.IndexFunc(settings, func(s Setting) bool { return s.Name == name }); at >= 0 {
				all[i] = settings[at].Value
			}
			all[i] = cmp.Or(all[i], "none")
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	seen := map[string]bool{}
	for _, run := range slices.Concat(before, after) {
		for _, s := range settingsOf(run) {
			if seen[s.Name] {
				continue
			}
			seen[s.Name] = true
			if d := (Difference{s.Name, values(before, s.Name), values(after, s.Name)}); len(d.Old) > 1 || !slices.Equal(d.Old, d.New) {
				found = append(found, d)
			}
		}
	}
	return found
}
