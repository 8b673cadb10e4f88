package shards

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

// tolerance is how far apart shards may start. Their loads are merged as if they had
// started at once, so an outage can look shorter by as much.
const tolerance = 250 * time.Millisecond

// A write got its revision between two times, which count from the start of its shard's load.
type write struct {
	revision       int64
	sent, answered time.Duration
}

// writesToAlign is enough for some to have been quick.
const writesToAlign = 5000

// lateBy gives how long after another a shard must have started, by the order in which etcd
// took their writes. It needs no clocks that agree.
func (s *shard) lateBy(other *shard) (late time.Duration) {
	byRevision := func(a, b write) int { return cmp.Compare(a.revision, b.revision) }
	theirs := slices.SortedFunc(slices.Values(other.writes), byRevision)
	var lastSent time.Duration
	for _, own := range slices.SortedFunc(slices.Values(s.writes), byRevision) {
		for ; len(theirs) > 0 && theirs[0].revision < own.revision; theirs = theirs[1:] {
			lastSent = max(lastSent, theirs[0].sent)
		}
		late = max(late, lastSent-own.answered)
	}
	return late
}

// abortReasons says why the shards did not make up the whole load.
func abortReasons(shards, loaded []*shard) (reasons []string) {
	var missing []string
	for index := range shards[0].header.Shard.Count {
		if i := slices.IndexFunc(shards, func(s *shard) bool { return s.index() == index }); i < 0 {
			missing = append(missing, strconv.Itoa(index))
		} else if shards[i].load == nil {
			reasons = append(reasons, fmt.Sprintf("shard %d never began its load: %s", index, cmp.Or(shards[i].stopped, "its history is cut off")))
		}
	}
	if count := shards[0].header.Shard.Count; len(missing) == 1 {
		reasons = append(reasons, fmt.Sprintf("shard %s of %d is missing", missing[0], count))
	} else if missing != nil {
		reasons = append(reasons, fmt.Sprintf("shards %s of %d are missing", strings.Join(missing, ", "), count))
	}
	if apart := startedApart(loaded); apart != "" {
		reasons = append(reasons, "the shards did not start together: "+apart)
	}
	return reasons
}

// startedApart gives the evidence of it, if there is any.
func startedApart(shards []*shard) string {
	if len(shards) == 0 {
		return ""
	}
	evidence := func(by string, first, last *shard, apart time.Duration) string {
		return fmt.Sprintf("by %s, shard %d began %s after shard %d", by, last.index(), units.FormatDuration(apart.Round(time.Millisecond)), first.index())
	}
	met := !slices.ContainsFunc(shards, func(s *shard) bool { return s.load.Meeting == "" || s.load.Meeting != shards[0].load.Meeting })
	byStart := func(a, b *shard) int { return a.began().Compare(b.began()) }
	first, last := slices.MinFunc(shards, byStart), slices.MaxFunc(shards, byStart)
	if apart := last.began().Sub(first.began()); !met && apart > tolerance {
		return evidence("their clocks", first, last, apart)
	}
	for _, s := range shards[1:] {
		for _, pair := range [][2]*shard{{shards[0], s}, {s, shards[0]}} {
			if apart := pair[1].lateBy(pair[0]); apart > tolerance {
				return evidence("the order of their writes", pair[0], pair[1], apart)
			}
		}
	}
	return ""
}
