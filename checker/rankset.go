package checker

import "math/bits"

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
