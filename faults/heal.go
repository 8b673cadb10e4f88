package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// hinderUntilHealed is hinder for links that heal one at a time. The two directions
// between two nodes heal together.
func hinderUntilHealed(t *target, links []Link, how Hindrance, label string, gap time.Duration, random *rand.Rand) (effect, error) {
	control, ok := t.cluster.(Links)
	if !ok {
		return effect{}, errNoLinks
	}
	pairs := pairUp(links)
	random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	h := &healing{}
	for _, pair := range pairs {
		one, err := control.Hinder(pair, how)
		if err != nil {
			h.Lift()
			return effect{}, err
		}
		h.each = append(h.each, one)
	}
	e := hindering(h, links, how, label)
	e.taper = func(ctx context.Context) {
		for h.liftNext() {
			if !sleep.For(ctx, gap) {
				return
			}
		}
	}
	return e, nil
}

// pairUp groups the links by the two nodes that they join.
func pairUp(links []Link) (pairs [][]Link) {
	for _, link := range links {
		i := slices.IndexFunc(pairs, func(pair []Link) bool { return pair[0] == link || pair[0] == link.Reverse() })
		if i < 0 {
			i, pairs = len(pairs), append(pairs, nil)
		}
		pairs[i] = append(pairs[i], link)
	}
	return pairs
}

// healing is several cuts as one Hindered. The first of them have been lifted.
type healing struct {
	each   []Hindered
	lifted int
}

// liftNext reports whether any is left.
func (h *healing) liftNext() bool {
	if h.lifted < len(h.each) {
		h.each[h.lifted].Lift()
		h.lifted++
	}
	return h.lifted < len(h.each)
}

func (h *healing) Lift() {
	for left := true; left; {
		left = h.liftNext()
	}
}

func (h *healing) Traffic() (sum Traffic) {
	for _, one := range h.each {
		t := one.Traffic()
		sum.Open, sum.Stopped, sum.Held, sum.Crossed = sum.Open+t.Open, sum.Stopped+t.Stopped, sum.Held+t.Held, sum.Crossed+t.Crossed
	}
	return sum
}
