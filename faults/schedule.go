package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// round is one planned occurrence of a fault.
type round struct {
	spec   *Spec
	number int
	// start counts from the start of the load.
	start time.Duration
}

// schedule lists the rounds in the order of their starts. Those that start
// together share a batch, in the order of the specs. A fault that follows an event has
// no place in it.
func schedule(specs []Spec, duration time.Duration) [][]round {
	var rounds []round
	for i := range specs {
		spec := &specs[i]
		if spec.After != "" {
			continue
		}
		for n := range int(spec.Rounds(duration)) {
			rounds = append(rounds, round{spec: spec, number: n, start: spec.At + time.Duration(n)*spec.Every})
		}
	}
	slices.SortStableFunc(rounds, func(a, b round) int { return cmp.Compare(a.start, b.start) })
	var batches [][]round
	for i, r := range rounds {
		if i == 0 || r.start != rounds[i-1].start {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], r)
	}
	return batches
}

// endsBy reports whether the round is planned to be over at t.
func (r round) endsBy(t time.Duration) bool {
	return (r.spec.For > 0 || r.spec.instant()) && r.spec.For <= t-r.start
}

// random is the round's own source of chance. It follows from the fault's name
// and not its place, so a scenario can lose one fault and keep the others' draws.
func (r round) random(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, xxhash.Sum64String(r.spec.name())+uint64(r.number)))
}
