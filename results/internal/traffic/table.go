package traffic

import "math/bits"

// A table maps numbers to values that lie beside them, so that a lookup misses the cache once.
// With many keys, Go's map took a third of the pass. The zero value is empty. A pointer to a
// value is valid until the next add or remove.
type table[V any] struct {
	// slots is at most three quarters full, and an entry lies at or soon after its home.
	slots []slot[V]
	used  int
	// fetched only keeps the compiler from dropping a read.
	fetched uint64
}

// A slot is free if its key is zero.
type slot[V any] struct {
	key   uint64
	value V
}

// scatter gives each key another that is not zero, and whose high bits say where it lies.
func scatter(key uint64) uint64 { return max((key+1)*0x9e3779b97f4a7c15, 1) }

func (t *table[V]) home(key uint64) int {
	i, _ := bits.Mul64(key, uint64(len(t.slots)))
	return int(i)
}

// find gives the slot that has a scattered key, or else would get it.
func (t *table[V]) find(key uint64) int {
	i := t.home(key)
	for t.slots[i].key != key && t.slots[i].key != 0 {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// get is nil for a key that is absent.
func (t *table[V]) get(key uint64) *V {
	if t.used == 0 {
		return nil
	}
	if s := &t.slots[t.find(scatter(key))]; s.key != 0 {
		return &s.value
	}
	return nil
}

// add gives the key's value, which is zero if the key was absent.
func (t *table[V]) add(key uint64) *V {
	if 4*t.used >= 3*len(t.slots) {
		t.resize(max(2*len(t.slots), 16))
	}
	s := &t.slots[t.find(scatter(key))]
	if s.key == 0 {
		s.key = scatter(key)
		t.used++
	}
	return &s.value
}

// shrink halves a table that is nearly empty. One that a stall has filled would else miss the cache for good.
func (t *table[V]) shrink() {
	const small = 1024
	if len(t.slots) > small && 16*t.used < len(t.slots) {
		t.resize(len(t.slots) / 2)
	}
}

func (t *table[V]) resize(slots int) {
	old := t.slots
	t.slots = make([]slot[V], slots)
	for _, s := range old {
		if s.key != 0 {
			t.slots[t.find(s.key)] = s
		}
	}
}

// remove gives the key's value, or zero. It closes the gap with the entries that were pushed past it.
func (t *table[V]) remove(key uint64) (removed V) {
	if t.used == 0 {
		return removed
	}
	gap, mask := t.find(scatter(key)), len(t.slots)-1
	if t.slots[gap].key == 0 {
		return removed
	}
	removed = t.slots[gap].value
	for i := (gap + 1) & mask; t.slots[i].key != 0; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].key))&mask >= (i-gap)&mask {
			t.slots[gap] = t.slots[i]
			gap = i
		}
	}
	t.slots[gap] = slot[V]{}
	t.used--
	return removed
}

// fetch brings a key's home into the cache. Several in a row wait for memory together, which
// lookups with work between them do not.
func (t *table[V]) fetch(key uint64) {
	if t.used > 0 {
		t.fetched = t.slots[t.home(scatter(key))].key
	}
}

// values yields them in no set order.
func (t *table[V]) values(yield func(*V) bool) {
	for i := range t.slots {
		if t.slots[i].key != 0 && !yield(&t.slots[i].value) {
			return
		}
	}
}
