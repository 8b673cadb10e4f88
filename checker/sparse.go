package checker

import (
	"iter"
	"slices"
)

// sparse is a list whose IDs count from one and never change, from which any element may be
// dropped. Unlike in a window, pointers to the elements stay valid.
type sparse[ID ~int64, T any] struct {
	ids   []ID
	items []*T
	last  ID
	// missed is set if an element was asked for that had been dropped.
	missed bool
	none   T
}

func (s *sparse[ID, T]) add(item T) ID {
	s.last++
	s.ids, s.items = append(s.ids, s.last), append(s.items, &item)
	return s.last
}

// at returns a zero element for an ID that it does not have.
func (s *sparse[ID, T]) at(id ID) *T {
	if i := len(s.ids) - 1 - int(s.last-id); i >= 0 && i < len(s.ids) && s.ids[i] == id {
		return s.items[i]
	}
	if i, found := slices.BinarySearch(s.ids, id); found {
		return s.items[i]
	}
	s.missed = s.missed || id != 0
	return &s.none
}

func (s *sparse[ID, T]) all() iter.Seq2[ID, *T] {
	return func(yield func(ID, *T) bool) {
		for i, id := range s.ids {
			if !yield(id, s.items[i]) {
				return
			}
		}
	}
}

func (s *sparse[ID, T]) keep(needed func(ID, *T) bool) {
	n := 0
	for id, item := range s.all() {
		if needed(id, item) {
			s.ids[n], s.items[n] = id, item
			n++
		}
	}
	clear(s.items[n:])
	s.ids, s.items = s.ids[:n], s.items[:n]
}
