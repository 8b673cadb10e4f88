package checker

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// sortByNumber sorts stably, one byte of the number at a time. On a million items that
// is several times as fast as comparing them. spare is nil, or as long as items.
func sortByNumber[T any](items, spare []T, number func(*T) uint64) {
	const fewItems = 64
	if len(items) < fewItems {
		for i := 1; i < len(items); i++ {
			for j := i; j > 0 && number(&items[j]) < number(&items[j-1]); j-- {
				items[j], items[j-1] = items[j-1], items[j]
			}
		}
		return
	}
	var varying uint64
	sorted := true
	for i, last := 1, number(&items[0]); i < len(items); i++ {
		n := number(&items[i])
		varying, sorted, last = varying|(n^last), sorted && last <= n, n
	}
	if sorted {
		return
	}
	if spare == nil {
		spare = make([]T, len(items))
	}
	from, to := items, spare
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}
		var next [256]int
		for i := range from {
			next[byte(number(&from[i])>>shift)]++
		}
		sum := 0
		for digit, count := range next {
			next[digit], sum = sum, sum+count
		}
		for i := range from {
			digit := byte(number(&from[i]) >> shift)
			to[next[digit]] = from[i]
			next[digit]++
		}
		from, to = to, from
	}
	if &from[0] != &items[0] {
		copy(items, from)
	}
}

// sortByRevision sorts stably.
func sortByRevision[T any](items []T, revision func(*T) int64) {
	sortByNumber(items, nil, func(item *T) uint64 { return uint64(revision(item)) ^ 1<<63 })
}

// namePiece is seven bytes of a key's name, above a byte that says how many are real.
type namePiece struct {
	bytes uint64
	id    keyID
}

const pieceSize = 7

// sorted returns keys in the order of their names. Names share long prefixes and
// lie far apart in memory, so each piece of one is read only once.
func (s *keyspace) sorted(keys []keyID) []keyID {
	pieces := make([]namePiece, len(keys))
	for i := range pieces {
		pieces[i].id = keys[i]
	}
	s.sortNames(pieces, make([]namePiece, len(pieces)), 0)
	ids := make([]keyID, len(pieces))
	for i, p := range pieces {
		ids[i] = p.id
	}
	return ids
}

// sortNames sorts keys whose names agree up to an offset.
func (s *keyspace) sortNames(pieces, spare []namePiece, offset int) {
	const deepest = 64 * pieceSize
	if offset == deepest {
		slices.SortFunc(pieces, func(a, b namePiece) int { return cmp.Compare(s.name(a.id), s.name(b.id)) })
		return
	}
	for i := range pieces {
		var piece [pieceSize + 1]byte
		piece[pieceSize] = byte(copy(piece[:pieceSize], s.name(pieces[i].id)[offset:]))
		pieces[i].bytes = binary.BigEndian.Uint64(piece[:])
	}
	sortByNumber(pieces, spare[:len(pieces)], func(p *namePiece) uint64 { return p.bytes })
	for len(pieces) > 0 {
		n := 1
		for n < len(pieces) && pieces[n].bytes == pieces[0].bytes {
			n++
		}
		// No two keys have one name, so pieces that are equal are whole.
		if n > 1 {
			s.sortNames(pieces[:n], spare, offset+pieceSize)
		}
		pieces = pieces[n:]
	}
}
