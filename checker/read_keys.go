package checker

import (
	"hash/maphash"
	"slices"
	"sort"
	"strings"

	"github.com/etcdbench/etcdbench/history"
)

// toTheEnd is the end of a range that takes every key from its start on.
const toTheEnd keyID = -1

// keyspace holds every key that the history names, the bounds of ranges included.
// The names lie end to end in one string, which the garbage collector need not scan.
type keyspace struct {
	keys table[keyID, key]
	// ranks is indexed by ID. It stands apart, so that it stays in the processor's cache.
	ranks []int32
	text  strings.Builder
	// buckets is a hash table with linear probing, at most two thirds full. listed is that of keyIDs.
	buckets, listed []bucket
	// byRank lists the keys in etcd's order, but for those that are unranked: named since.
	byRank, unranked []keyID
	// free are the IDs of forgotten keys.
	free   []keyID
	prefix string
	// ours holds the keys that only this history writes. No other is judged.
	ours span
}

type key struct {
	// offset and size place the name in keyspace.text.
	offset int
	size   int32
	// leased is set if any call asks to attach it to a lease.
	leased bool
}

// fingerprint stands for a name. Comparing the names too would cost two more reads of far memory for
// each key, and the odds that any two of a billion share 96 bits are below 1 in 10^11.
type fingerprint [3]uint32

type bucket struct {
	fingerprint
	id keyID
}

// The seeds are random, so that no history can be made to collide. No ID depends on them.
var nameSeed, secondSeed = maphash.MakeSeed(), maphash.MakeSeed()

func fingerprintOf(name string) fingerprint {
	hash := maphash.String(nameSeed, name)
	return fingerprint{uint32(hash), uint32(hash >> 32), uint32(maphash.String(secondSeed, name))}
}

func (s *keyspace) keyID(name string) keyID { return s.lookUp(name, fingerprintOf(name)) }

// keyIDs looks up the keys of a list together, for the same reason as ledger.warm.
func (s *keyspace) keyIDs(kvs []history.KeyValue) []bucket {
	s.listed = s.listed[:0]
	for i := range kvs {
		s.listed = append(s.listed, bucket{fingerprint: fingerprintOf(kvs[i].Key)})
	}
	for i := 0; i < len(kvs) && len(s.buckets) > 0; i++ {
		s.listed[i].id = s.buckets[s.listed[i].fingerprint[0]&uint32(len(s.buckets)-1)].id
	}
	for i := range kvs {
		s.listed[i].id = s.lookUp(kvs[i].Key, s.listed[i].fingerprint)
	}
	return s.listed
}

func (s *keyspace) lookUp(name string, f fingerprint) keyID {
	if 3*int(s.keys.last) >= 2*len(s.buckets) {
		s.rehash(max(2*len(s.buckets), 64), nil)
	}
	for i, mask := f[0], uint32(len(s.buckets)-1); ; i++ {
		b := &s.buckets[i&mask]
		if b.id == 0 {
			*b = bucket{f, s.keys.reuse(&s.free, key{offset: s.text.Len(), size: int32(len(name))})}
			s.unranked = append(s.unranked, b.id)
			s.text.Grow(len(name))
			s.text.WriteString(name)
		}
		if b.fingerprint == f {
			return b.id
		}
	}
}

// rehash gives the hash table a size, and leaves out the keys that are not needed, unless that is nil.
func (s *keyspace) rehash(size int, needed []bool) {
	old := s.buckets
	s.buckets = make([]bucket, size)
	mask := uint32(size - 1)
	for _, b := range old {
		if b.id == 0 || needed != nil && !needed[b.id] {
			continue
		}
		i := b.fingerprint[0]
		for s.buckets[i&mask].id != 0 {
			i++
		}
		s.buckets[i&mask] = b
	}
}

// forgetKeys drops the ranked keys that are not needed. The ranks are wrong until rankKeys.
func (s *keyspace) forgetKeys(needed []bool) {
	before := len(s.free)
	s.byRank = slices.DeleteFunc(s.byRank, func(id keyID) bool {
		if !needed[id] {
			s.free = append(s.free, id)
		}
		return !needed[id]
	})
	if len(s.free) == before {
		return
	}
	s.rehash(len(s.buckets), needed)
	old := s.text.String()
	s.text = strings.Builder{}
	s.text.Grow(len(old))
	for _, id := range s.byRank {
		k := s.keys.at(id)
		name := old[k.offset : k.offset+int(k.size)]
		k.offset = s.text.Len()
		s.text.WriteString(name)
	}
	for _, id := range s.free[before:] {
		*s.keys.at(id) = key{}
	}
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

func (s *keyspace) name(id keyID) string {
	k := s.keys.at(id)
	return s.text.String()[k.offset : k.offset+int(k.size)]
}

func (s *keyspace) owned(id keyID) bool { return id != 0 && s.ours.has(s.rank(id)) }
func (s *keyspace) rank(id keyID) int32 { return s.ranks[id] }

// rankKeys puts the keys that have been named so far in order.
func (s *keyspace) rankKeys(prefix string) {
	ranked, merged := s.byRank, make([]keyID, 0, len(s.byRank)+len(s.unranked))
	for _, id := range s.sorted(s.unranked) {
		var at cursor
		name := s.name(id)
		n := at.search(len(ranked), func(i int) bool { return s.name(ranked[i]) > name })
		merged = append(append(merged, ranked[:n]...), id)
		ranked = ranked[n:]
	}
	merged = append(merged, ranked...)
	s.prefix, s.byRank, s.unranked = prefix, merged, nil
	s.ranks = grown(s.ranks, s.keys.last)
	for rank, id := range s.byRank {
		s.ranks[id] = int32(rank)
	}
	from := sort.Search(len(s.byRank), func(i int) bool { return s.name(s.byRank[i]) >= prefix })
	size := sort.Search(len(s.byRank)-from, func(i int) bool { return !strings.HasPrefix(s.name(s.byRank[from+i]), prefix) })
	s.ours = span{int32(from), int32(from + size)}
}

// grown returns a list that has an element for every key up to one.
func grown[T any](list []T, last keyID) []T {
	return append(list, make([]T, max(int(last)+1-len(list), 0))...)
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

// keyRange is a range as a request names it, which outlasts a change of ranks.
type keyRange struct{ key, end keyID }

// allKeys is the one range that has no first key.
var allKeys = keyRange{end: toTheEnd}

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
