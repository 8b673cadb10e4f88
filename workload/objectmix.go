package workload

import (
	"context"
	"fmt"
	"iter"
	"strings"
)

// This file plans the operations of the workload objects.

// A roundRobin gives out turns in proportion to weights, as evenly as whole numbers allow.
type roundRobin struct{ weights, turns []float64 }

func newRoundRobin(weights ...float64) *roundRobin {
	return &roundRobin{weights, make([]float64, len(weights))}
}

// next picks among those that are able, and gives -1 if none is.
func (r *roundRobin) next(able func(int) bool) int {
	best := -1
	for i, weight := range r.weights {
		if able(i) && (best < 0 || weight*(2*r.turns[best]+1) > r.weights[best]*(2*r.turns[i]+1)) {
			best = i
		}
	}
	if best >= 0 {
		r.turns[best]++
	}
	return best
}

func anyone(int) bool { return true }

type objectMix struct {
	env
	settings *objectsSettings
	classes  []sizeClass
	// pools has the objects of each class, the oldest first.
	pools [][]*object
	// purged has those that are purged before the clock starts.
	purged []operation
	// lasting picks whether a new object adds to the count or makes up for a delete.
	kinds, lasting *roundRobin
	// These pick a class.
	creating, replacing, rewriting, deleting *roundRobin
	made                                     int64
}

func (s *objectsSettings) mix(p env) *objectMix {
	creates, deletes := float64(s.Creates), float64(s.Deletes)
	return &objectMix{
		env: p, settings: s, classes: s.classes(), pools: make([][]*object, len(s.classes())),
		kinds: newRoundRobin(creates, deletes, max(1-creates-deletes, 0)), lasting: newRoundRobin(max(creates-deletes, 0), min(creates, deletes)),
		creating: newRoundRobin(s.weights(byObjects)...), rewriting: newRoundRobin(s.weights(byWrites)...),
		replacing: newRoundRobin(s.weights(byDeletes)...), deleting: newRoundRobin(s.weights(byDeletes)...),
	}
}

func (m *objectMix) creation(class int) operation {
	name := fmt.Sprintf("%s/o%x", m.name, m.made)
	missing := m.settings.KeySize - len(keyspace("").registry()+m.settings.Resource+"/"+name)
	m.made++
	o := &object{number: m.made - 1, name: name + strings.Repeat("x", max(missing, 0))}
	return operation{kind: "create", object: o, size: int(m.classes[class].Size), do: create}
}

func (m *objectMix) addTo(class int) operation {
	op := m.creation(class)
	m.pools[class] = append(m.pools[class], op.object)
	return op
}

func (m *objectMix) add() operation { return m.addTo(m.creating.next(anyone)) }

func (m *objectMix) addOrReplace() operation {
	if m.lasting.next(anyone) == 0 {
		return m.add()
	}
	return m.addTo(m.replacing.next(anyone))
}

func (m *objectMix) hasObjects(class int) bool { return len(m.pools[class]) > 0 }

func (m *objectMix) rewriteIn(class int) operation {
	pool := m.pools[class]
	return operation{kind: "update", object: pool[m.random.IntN(len(pool))], size: int(m.classes[class].Size), do: update}
}

// rewrite and drop add an object if there is none.
func (m *objectMix) rewrite() operation {
	if class := m.rewriting.next(m.hasObjects); class >= 0 {
		return m.rewriteIn(class)
	}
	return m.add()
}

func (m *objectMix) drop() operation {
	class := m.deleting.next(m.hasObjects)
	if class < 0 {
		return m.add()
	}
	oldest := m.pools[class][0]
	m.pools[class] = m.pools[class][1:]
	return operation{kind: "delete", object: oldest, do: remove}
}

func (m *objectMix) next() operation {
	return [...]func() operation{m.addOrReplace, m.drop, m.rewrite}[m.kinds.next(anyone)]()
}

// times yields count operations, and reports whether more are wanted.
func times(count int, plan func() operation, yield func(operation) bool) bool {
	for range count {
		if !yield(plan()) {
			return false
		}
	}
	return true
}

func (m *objectMix) compacted() iter.Seq[operation] {
	sizes := newRoundRobin(m.settings.weights(byDeletes)...)
	purge := func() operation {
		m.purged = append(m.purged, m.creation(sizes.next(anyone)))
		return m.purged[len(m.purged)-1]
	}
	return func(yield func(operation) bool) {
		_ = times(m.settings.Compacted, m.add, yield) && times(m.settings.Purged, purge, yield)
	}
}

func (m *objectMix) population() iter.Seq[operation] {
	return func(yield func(operation) bool) { times(m.settings.Objects-m.settings.Compacted, m.add, yield) }
}

// past mixes rewrites with objects that come and go, and ends with the purge. The rewrites
// of a class without objects go to the next of its own that comes and goes.
func (m *objectMix) past() iter.Seq[operation] {
	s := m.settings
	turns, passing := newRoundRobin(float64(s.Rewritten), float64(s.Removed)), newRoundRobin(s.weights(byDeletes)...)
	rewriting, owed := newRoundRobin(s.weights(byWrites)...), make([]int, len(m.classes))
	writable := func(class int) bool { return m.hasObjects(class) || s.Removed > 0 && passing.weights[class] > 0 }
	return func(yield func(operation) bool) {
		for range s.Rewritten + s.Removed {
			var op operation
			if turns.next(anyone) == 1 {
				class := passing.next(anyone)
				op = m.creation(class)
				op.do, owed[class] = comeAndGo(owed[class]), 0
			} else if class := rewriting.next(writable); class >= 0 && m.hasObjects(class) {
				op = m.rewriteIn(class)
			} else if class >= 0 {
				// All of an object's writes share one deadline.
				const mostOwed = 100
				if owed[class]++; owed[class] == mostOwed {
					op = m.creation(class)
					op.do, owed[class] = comeAndGo(mostOwed-1), 0
				}
			}
			if op.do != nil && !yield(op) {
				return
			}
		}
		for class, rewrites := range owed {
			if op := m.creation(class); rewrites > 0 {
				if op.do = comeAndGo(rewrites - 1); !yield(op) {
					return
				}
			}
		}
		for _, op := range m.purged {
			if op.kind, op.do = "delete", remove; !yield(op) {
				return
			}
		}
		m.purged = nil
	}
}

func comeAndGo(rewrites int) func(context.Context, store, operation) error {
	return func(ctx context.Context, s store, op operation) error {
		for range 1 + rewrites {
			if err := update(ctx, s, op); err != nil {
				return err
			}
		}
		return remove(ctx, s, op)
	}
}
