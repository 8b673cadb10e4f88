package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/goccy/go-yaml"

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

const unset = "none"

// parseSettings lists what a saved scenario file sets, but for its seed and names. It
// knows no schema, so it reads the file of any version, and adds no default of today's.
func parseSettings(scenario []byte) ([]Setting, error) {
	var document yaml.MapSlice
	if err := yaml.UnmarshalWithOptions(scenario, &document, yaml.UseOrderedMap()); err != nil {
		return nil, err
	}
	var settings []Setting
	for _, item := range document {
		if key := fmt.Sprint(item.Key); !slices.Contains([]string{"seed", "name", "variant", "description", "question"}, key) {
			settings = flatten(settings, key, item.Value)
		}
	}
	return settings, nil
}

// flatten names settings as --set does: an entry of a list by its name, if it has one.
func flatten(settings []Setting, path string, node any) []Setting {
	switch node := node.(type) {
	case yaml.MapSlice:
		// A default expectation is nobody's choice.
		if slices.Contains(node, yaml.MapItem{Key: "default", Value: true}) {
			return settings
		}
		for _, item := range node {
			if item.Key != "name" {
				settings = flatten(settings, fmt.Sprint(path, ".", item.Key), item.Value)
			}
		}
	case []any:
		for i, entry := range node {
			name := strconv.Itoa(i)
			if fields, isMap := entry.(yaml.MapSlice); isMap {
				if at := slices.IndexFunc(fields, func(f yaml.MapItem) bool { return f.Key == "name" }); at >= 0 {
					name = fmt.Sprint(fields[at].Value)
				}
			}
			settings = flatten(settings, path+"."+name, entry)
		}
	default:
		settings = append(settings, Setting{path, fmt.Sprint(node)})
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
			all[i] = cmp.Or(all[i], unset)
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
