package crosscheck

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// mutation changes one thing in a history. The result need not be invalid: a judge
// must also accept what is still legal.
type mutation struct {
	name string
	// apply returns false, and changes nothing, if the history has no place for it.
	apply func(*mutant) bool
}

var mutations = slices.Concat(callMutations, readMutations, watchMutations)

// mutant is a trial under mutation, with the place that was changed.
type mutant struct {
	*trial
	rand *rand.Rand
	call *call
	// watch and answer locate a changed message, and event is what a changed event was.
	watch  *watch
	answer int
	event  history.Event
}

// onCall changes one of the calls that fit. The opening read is spared, since the
// validator gives no verdict without it.
func onCall(fits func(*call) bool, change func(*mutant, *call)) func(*mutant) bool {
	return func(m *mutant) bool {
		found := slices.DeleteFunc(slices.Clone(m.calls[1:]), func(c *call) bool { return !fits(c) })
		if len(found) == 0 {
			return false
		}
		m.call = pick(m.rand, found)
		change(m, m.call)
		return true
	}
}

// nudge returns a number that is near n, not n, and above zero.
func (m *mutant) nudge(n int64) int64 {
	if by := 1 + m.rand.Int64N(2); m.rand.IntN(2) == 0 && n > by {
		return n - by
	}
	return n + 1 + m.rand.Int64N(2)
}

// otherValue returns a value other than v: one of a recent call, or one that nobody sent.
func (m *mutant) otherValue(v history.Value) history.Value {
	if m.rand.IntN(4) == 0 {
		return history.Value{Hash: 1 << 40, Size: 1}
	}
	return history.Value{Hash: uint64(m.nudge(int64(v.Hash))), Size: 1}
}

// shift returns a few ticks and a half.
func (m *mutant) shift() time.Duration { return time.Duration(m.rand.IntN(30))*tick + tick/2 }
