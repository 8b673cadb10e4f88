// Package draw makes whole scenarios from a seed.
//
// A trial switches on a few ingredients and pushes them hard. With everything on at
// once, each would thin out the others, and the easiest bug would hide the rest. No
// ingredient knows of any bug, and none depends on which others were drawn, except
// where a scenario would otherwise be invalid or do nothing.
//
// An ingredient is a row of one of the tables in cluster.go, traffic.go and faults.go. It sets
// fields as a user would, by name. A new row or draw changes what every seed gives.
package draw

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coreos/go-semver/semver"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// Plan is one trial.
type Plan struct {
	// Source is a scenario file, with its name and its seed.
	Source []byte
	// Ingredients names those that it has, in the order of Ingredients.
	Ingredients []string
	// Triggers has those of them that hold only if an event comes.
	Triggers []Trigger
}

// Trigger is an ingredient that makes a fault follow an event.
type Trigger struct{ Ingredient, Fault string }

// An ingredient is one thing that a trial may have.
type ingredient struct {
	name string
	// weight is its chance against the others of its table.
	weight int
	// fits is nil if it suits every trial.
	fits func(*trial) bool
	add  func(*trial)
}

// Ingredients names all that a trial can have.
func Ingredients() (names []string) {
	for _, i := range slices.Concat(sizes, settings, writes, features, patterns, faults, timings) {
		names = append(names, i.name)
	}
	return names
}

// A trial is a scenario that is being drawn.
type trial struct {
	random *rand.Rand
	// release is that of the etcd under test.
	release  semver.Version
	has      []string
	members  int
	duration time.Duration

	cluster, flags *yamltree.Node
	mix            mix
	workloads      []*yamltree.Node
	faults         []*fault
	triggers       []Trigger
}

// Trial draws the numbered trial of a seed, for a release of etcd such as 3.5.17. The
// same arguments give the same plan.
func Trial(seed uint64, number int, release string) Plan {
	t := &trial{
		random: rand.New(rand.NewPCG(seed, uint64(number))), duration: 3 * time.Second,
		cluster: yamltree.NewMapping(), flags: yamltree.NewMapping(),
		mix: mix{spec: newSpec("api-mix"), requests: yamltree.NewMapping(), size: 64},
	}
	// A release that cannot be read is taken for the oldest, whose flags all others of its line have.
	_ = t.release.Set(release)
	t.setDefaults()
	t.choose(sizes, 1)
	t.choose(settings, oneOf(t, 0, 1, 1, 2, 3))
	t.choose(writes, 1)
	t.choose(features, oneOf(t, 1, 2, 3, 3, 4, 5))
	t.choose(patterns, oneOf(t, 0, 0, 0, 0, 1))
	t.choose(faults, oneOf(t, 0, 1, 1, 1, 1, 2, 2, 3))
	t.schedule()
	return Plan{
		Source:      t.source(fmt.Sprintf("trial-%d", number)),
		Ingredients: slices.DeleteFunc(Ingredients(), func(name string) bool { return !t.with(name) }),
		Triggers:    t.triggers,
	}
}

func (t *trial) setDefaults() {
	set(t.flags, "heartbeat-interval", 30)
	set(t.flags, "election-timeout", int(election.Milliseconds()))
	set(t.cluster, "failover-delay", t.millis(100, 1000))
	set(t.cluster, "compaction", "off")
	t.mix.keys = oneOf(t, 1, 4, 16, 64)
	set(t.mix.spec, "edges", oneOf(t, "20%", "50%", "80%"))
	set(t.mix.spec, "timeout", t.millis(300, 1000, 3000))
	set(t.mix.requests, "put", 20)
}

// choose adds up to n different ingredients of a table.
func (t *trial) choose(table []ingredient, n int) {
	for left := slices.Clone(table); n > 0; n-- {
		left = slices.DeleteFunc(left, func(i ingredient) bool { return i.fits != nil && !i.fits(t) })
		total := 0
		for _, i := range left {
			total += i.weight
		}
		if total == 0 {
			return
		}
		place, lot := 0, t.random.IntN(total)
		for ; lot >= left[place].weight; place++ {
			lot -= left[place].weight
		}
		t.has = append(t.has, left[place].name)
		left[place].add(t)
		left = slices.Delete(left, place, place+1)
	}
}

func (t *trial) with(ingredient string) bool { return slices.Contains(t.has, ingredient) }
func (t *trial) replicated() bool            { return t.members > 1 }

// since reports whether the release is the given one, or later.
func (t *trial) since(release string) bool {
	return !(semver.Version{Major: t.release.Major, Minor: t.release.Minor, Patch: t.release.Patch}).LessThan(*semver.New(release))
}

func oneOf[T any](t *trial, choices ...T) T { return choices[t.random.IntN(len(choices))] }

// millis draws one of some numbers of milliseconds.
func (t *trial) millis(choices ...int) time.Duration {
	return time.Duration(oneOf(t, choices...)) * time.Millisecond
}

// set replaces what the key had, and makes it the last.
func set[V string | int | bool | time.Duration](mapping *yamltree.Node, key string, value V) {
	mapping.Remove(key)
	mapping.Set(key, yamltree.Raw(value))
}

// newSpec starts a workload or a fault.
func newSpec(kind string) *yamltree.Node {
	spec := yamltree.NewMapping()
	set(spec, "type", kind)
	return spec
}

// listOrNone gives each of the items once, in order.
func listOrNone(items []string) *yamltree.Node {
	if len(items) == 0 {
		return yamltree.Text("none")
	}
	return yamltree.TextList(slices.Compact(slices.Sorted(slices.Values(items))))
}

// source writes the scenario, with a line for each workload and fault.
func (t *trial) source(name string) []byte {
	root := yamltree.NewMapping()
	set(root, "version", 1)
	set(root, "name", name)
	root.Set("seed", yamltree.Raw(t.random.Uint32()))
	set(root, "duration", t.duration)
	set(root, "drain", "500ms")
	root.Set("cluster", t.cluster).Set("flags", t.flags)
	root.Set("workloads", yamltree.NewList(slices.Insert(t.workloads, 0, t.mix.workload())...))
	if len(t.faults) > 0 {
		list := root.Set("faults", yamltree.NewList())
		for _, f := range t.faults {
			list.Items = append(list.Items, f.spec)
		}
	}
	// Its faults and invalid requests are meant to make operations fail.
	root.Set("expect", yamltree.NewList())
	return []byte(root.Emit(func(_ *yamltree.Node, depth int, _ bool) bool { return depth == 1 }))
}
