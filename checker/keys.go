package checker

import (
	"math/bits"
	"slices"
	"strings"
)

// toTheEnd is the end of a range that takes every key from its start on.
const toTheEnd keyID = -1

// keyspace holds every key that the history names, the bounds of ranges included.
type keyspace struct {
	keys     table[keyID, key]
	ids      map[string]keyID
	lastName string
	lastID   keyID
	// byRank lists the keys in etcd's order, once all are known.
	byRank []keyID
	prefix string
}

type key struct {
	name string
	rank int32
	// owned is set if only this history writes the key. No other is judged.
	owned bool
}

func (s *keyspace) keyID(name string) keyID {
	if name == s.lastName && s.lastID != 0 {
		return s.lastID
	}
	id, ok := s.ids[name]
	if !ok {
		id = s.keys.add(key{name: name})
		s.ids[name] = id
	}
	s.lastName, s.lastID = name, id
	return id
}

func (s *keyspace) endID(end string) keyID {
	switch end {
	case "":
		return 0
	case "\x00":
		return toTheEnd
	}
	return s.keyID(end)
}

func (s *keyspace) name(id keyID) string { return s.keys.at(id).name }
func (s *keyspace) owned(id keyID) bool  { return s.keys.at(id).owned }
func (s *keyspace) rank(id keyID) int32  { return s.keys.at(id).rank }

// sortKeys ends the naming of keys.
func (s *keyspace) sortKeys(prefix string) {
	type named struct {
		name string
		id   keyID
	}
	s.prefix, s.ids = prefix, nil
	sorted := make([]named, 0, s.keys.last)
	for id, k := range s.keys.all() {
		k.owned = strings.HasPrefix(k.name, prefix)
		sorted = append(sorted, named{k.name, id})
	}
	slices.SortFunc(sorted, func(a, b named) int { return strings.Compare(a.name, b.name) })
	s.byRank = make([]keyID, len(sorted))
	for rank, k := range sorted {
		s.keys.at(k.id).rank, s.byRank[rank] = int32(rank), k.id
	}
}

// span is the keys whose ranks lie in [from, to).
type span struct{ from, to int32 }

func (s span) has(rank int32) bool { return s.from <= rank && rank < s.to }

func (s *keyspace) span(key, end keyID) span {
	from := s.rank(key)
	switch end {
	case 0:
		return span{from, from + 1}
	case toTheEnd:
		return span{from, int32(len(s.byRank))}
	}
	return span{from, max(from, s.rank(end))}
}

func (s *keyspace) everything() span { return span{0, int32(len(s.byRank))} }

// prefixEnd is the first key after the prefix, or "" if there is none.
func (s *keyspace) prefixEnd() string {
	for i := len(s.prefix) - 1; i >= 0; i-- {
		if s.prefix[i] < 0xff {
			return s.prefix[:i] + string([]byte{s.prefix[i] + 1})
		}
	}
	return ""
}

// ownsAll reports whether a range can hold no key of another client's.
func (s *keyspace) ownsAll(key, end keyID) bool {
	if !s.owned(key) || end == 0 {
		return s.owned(key)
	}
	limit := s.prefixEnd()
	return limit == "" || end != toTheEnd && s.name(end) <= limit
}

// rankSet is a set of ranks that counts and skips in large strides.
type rankSet struct {
	words []uint64
	// blocks counts the members of each run of 64 words.
	blocks []int32
}

const blockRanks = 64 * 64

func newRankSet(size int) rankSet {
	return rankSet{make([]uint64, size/64+1), make([]int32, size/blockRanks+1)}
}

func (s *rankSet) has(rank int32) bool { return s.words[rank/64]>>(rank%64)&1 != 0 }

func (s *rankSet) set(rank int32, in bool) {
	if s.has(rank) == in {
		return
	}
	s.words[rank/64] ^= 1 << (rank % 64)
	if in {
		s.blocks[rank/blockRanks]++
	} else {
		s.blocks[rank/blockRanks]--
	}
}

// next returns the first member in [from, to), or else to.
func (s *rankSet) next(from, to int32) int32 {
	for from < to {
		if s.blocks[from/blockRanks] == 0 {
			from += blockRanks - from%blockRanks
		} else if word := s.words[from/64] >> (from % 64); word == 0 {
			from += 64 - from%64
		} else {
			return min(to, from+int32(bits.TrailingZeros64(word)))
		}
	}
	return to
}

func (s *rankSet) count(in span) int64 { return s.below(in.to) - s.below(in.from) }

func (s *rankSet) below(rank int32) int64 {
	n := bits.OnesCount64(s.words[rank/64] & (1<<(rank%64) - 1))
	for _, block := range s.blocks[:rank/blockRanks] {
		n += int(block)
	}
	for _, word := range s.words[rank/blockRanks*64 : rank/64] {
		n += bits.OnesCount64(word)
	}
	return int64(n)
}
