package traffic

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestDistributionAgreesWithHdrHistogram(t *testing.T) {
	random, want := rand.New(rand.NewPCG(1, 1)), hdr.NewPacked(1, int64(longestWait), significantDigits)
	var parts [20]Distribution
	for i := range 30_000 {
		v, weight := time.Duration(math.Exp(31*random.Float64())), int64(1+i/10_000*300)
		parts[random.IntN(1+random.IntN(len(parts)))].addWeighted(v, weight)
		if err := want.RecordValues(int64(v), weight); err != nil {
			t.Fatal(err)
		}
	}
	var got Distribution
	for i := range parts {
		got.Merge(&parts[i])
	}
	for rank := int64(1); rank < got.weight; rank += 99_991 {
		if top := want.ValueAtPercentile(100 * float64(rank) / float64(got.weight)); int64(got.at(rank)) != top {
			t.Errorf("rank %d is %d, want %d", rank, got.at(rank), top)
		}
	}

	var e encoder
	e.encode(&parts[0])
	text, longest := e.encode(&got)
	decoded, err := hdr.DecodePacked([]byte(text))
	testutil.Must(t, err)
	again, err := decoded.Encode()
	testutil.Must(t, err)
	wanted, err := want.Encode()
	testutil.Must(t, err)
	if string(again) != string(wanted) || int64(longest) != want.Max() {
		t.Errorf("the library reads %d values up to %d, want %d up to %d",
			decoded.TotalCount(), longest, want.TotalCount(), want.Max())
	}
}

func TestTableAgreesWithAMap(t *testing.T) {
	random, want := rand.New(rand.NewPCG(2, 2)), map[uint64]int{}
	var got table[int]
	for range 50_000 {
		key := random.Uint64N(200) << random.IntN(3)
		if value := got.get(key); (value == nil) != (want[key] == 0) || value != nil && *value != want[key] {
			t.Fatalf("key %d has %v, want %d", key, value, want[key])
		}
		if random.IntN(3) == 0 {
			got.remove(key)
			delete(want, key)
		} else {
			*got.add(key)++
			want[key]++
		}
	}
}

func TestHistoryThatIsNeverCompactedIsBoundedAndAddsUp(t *testing.T) {
	const puts = 3 * mostSuperseded
	var s storage
	for revision := range int64(puts) {
		s.put("w", keySize{"k", 1}, revision)
	}
	if held := s.Peak()["w"]; held != (storedBytes{1, puts - 1}) || len(s.holders[0].superseded) > mostSuperseded {
		t.Errorf("it holds %+v in %d entries", held, len(s.holders[0].superseded))
	}
	if s.compact(puts / 2); s.total < puts/2 || s.total > puts/2+puts/10_000 {
		t.Errorf("%d are left after a compaction, want about %d", s.total, puts/2)
	}
}
