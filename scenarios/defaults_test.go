package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

func TestDefaultExpectations(t *testing.T) {
	const plain = "duration: 5s\nworkloads: [{type: pod-churn}, {type: event-storm}]\n"
	const own = "expect: [{metric: errors, max: 0}]\n"
	for _, c := range []struct {
		text           string
		overrides      []string
		defaults, owns int
	}{
		{plain, nil, 3, 0},
		{plain + "expect:\n", nil, 3, 0},
		{plain, []string{"cluster.events={}"}, 6, 0},
		{plain + "expect: []\n", nil, 0, 0},
		{plain, []string{"expect=null"}, 0, 0},
		{plain + own, []string{"expect=null"}, 0, 0},
		{plain + own, nil, 0, 1},
		{plain, []string{"expect.0={metric: errors, max: 0}"}, 0, 1},
	} {
		loaded, err := load(c.text, &yamltree.Source{Name: "test.yaml"}, "", c.overrides)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range []*Scenario{loaded, reload(t, loaded)} {
			defaults := 0
			for _, e := range s.Expect {
				if e.Default {
					defaults++
				}
			}
			if defaults != c.defaults || len(s.Expect) != c.defaults+c.owns {
				t.Errorf("%q with %q has %+v", c.text, c.overrides, s.Expect)
			}
		}
	}
}

// What was sent or came due says nothing of etcd, so a built-in that bounds only that cannot fail.
func TestEveryBuiltInBoundsWhatEtcdDid(t *testing.T) {
	for _, builtIn := range BuiltIns() {
		for _, variant := range append([]Variant{{}}, builtIn.Variants...) {
			s, err := LoadVariant(builtIn.Name, variant.Name)
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(s.Expect, func(e history.Expectation) bool {
				return !e.Default && !slices.Contains([]string{"operations", "offered", "offered.writes"}, e.Metric)
			}) {
				t.Errorf("%s %s has %+v", builtIn.Name, variant.Name, s.Expect)
			}
		}
	}
}

func TestASnapshotIsServedOnlyOverTLSByDefault(t *testing.T) {
	const plain = "duration: 5s\nworkloads: [{type: pod-churn}, {type: event-storm}]\ncluster: "
	for cluster, tls := range map[string]bool{
		"{preload: {snapshot: a.db}}":             true,
		"{events: {preload: {snapshot: a.db}}}":   true,
		"{preload: {snapshot: a.db}, tls: false}": false,
		"{preload: {size: 1MiB}}":                 false,
	} {
		s, err := load(plain+cluster, &yamltree.Source{Name: "test.yaml"}, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		if s.Cluster.TLS != tls || reload(t, s).Cluster.TLS != tls {
			t.Errorf("%s: tls is %v", cluster, s.Cluster.TLS)
		}
	}
}

func TestSavedDefaultsFollowTheClusters(t *testing.T) {
	const plain = "duration: 5s\nworkloads: [{type: pod-churn}, {type: event-storm}]\n"
	for _, c := range []struct {
		cluster, override string
		defaults          int
	}{{"", "cluster.events={}", 6}, {"cluster: {events: {}}", "cluster.events=null", 3}} {
		saved, err := mustLoad(t, tempFile(t, plain+c.cluster)).Marshal()
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, len(mustLoad(t, tempFile(t, string(saved)), c.override).Expect), c.defaults)
	}
}

func TestASavedRunGainsNoDefaults(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "scenario.yaml")
	for _, c := range []struct {
		add      string
		defaults int
	}{{file, 3}, {filepath.Join(dir, history.FileName), 0}} {
		if err := os.WriteFile(c.add, []byte("duration: 5s\nworkloads: [{type: pod-churn}]\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, len(mustLoad(t, file).Expect), c.defaults)
	}
}
