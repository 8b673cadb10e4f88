package compare

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/internal/quantile"
)

// pByEnumeration deals the values to the sides in every way.
func pByEnumeration(low, high []float64) float64 {
	all := slices.Concat(low, high)
	inversions := func(isLow uint) (u int) {
		for i, l := range all {
			for j, h := range all {
				if isLow>>i&1 == 1 && isLow>>j&1 == 0 && l >= h {
					if u++; l > h {
						u++
					}
				}
			}
		}
		return u
	}
	seen := inversions(1<<len(low) - 1)
	var deals, extreme float64
	for isLow := range uint(1) << len(all) {
		if bits.OnesCount(isLow) == len(low) {
			if deals++; inversions(isLow) <= seen {
				extreme++
			}
		}
	}
	return extreme / deals
}

func TestPIsExactWithTies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		distinct := 1 + random.IntN(6)
		draw := func() []float64 {
			values := make([]float64, 3+random.IntN(4))
			for i := range values {
				values[i] = float64(random.IntN(distinct))
			}
			return values
		}
		low, high := draw(), draw()
		if got, want := pAbove(low, high), pByEnumeration(low, high); math.Abs(got-want) > 1e-9 {
			t.Fatalf("p of %v below %v is %v, want %v", low, high, got, want)
		}
	}
}

func TestIntervalCoversTheShift(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{5, 30} {
		const trials = 500
		covered := 0
		for range trials {
			before, after := make([]float64, n), make([]float64, n)
			for i := range n {
				before[i], after[i] = random.ExpFloat64(), 3*random.ExpFloat64()
			}
			truth := 2 * quantile.Median(before)
			if _, interval := shift(before, after, 0.05); interval.Low <= truth && truth <= interval.High {
				covered++
			}
		}
		if share := float64(covered) / trials; share < 0.93 || share > 0.99 {
			t.Errorf("with %d runs the 95%% interval covers %v", n, share)
		}
	}
	if estimate, interval := shift([]float64{0, 2, 3}, []float64{11, 12, 90}, 0.05); estimate != 11 || interval != nil {
		t.Errorf("three runs a side give %v in %v, want 11 and no interval", estimate, interval)
	}
}

func TestNothingFallsByMoreThanAllOfIt(t *testing.T) {
	before := []float64{2, 3, 4, 9, 50}
	for _, after := range [][]float64{{1, 2, 3, 1200, 1200}, {0, 0, 3, 1200, 1200}} {
		if _, interval := shift(before, after, 0.05); interval.Low < -quantile.Median(before) || interval.Low >= 0 {
			t.Errorf("from %v to %v the interval is %v", before, after, interval)
		}
	}
}

func TestFishersTest(t *testing.T) {
	for want, sides := range map[float64][2]share{1.0 / 252: {{0, 5}, {5, 5}}, 26.0 / 252: {{1, 5}, {4, 5}}, 1: {{3, 5}, {0, 5}}} {
		if got := pMoreOften(sides[0], sides[1]); math.Abs(got-want) > 1e-9 {
			t.Errorf("p of %v is %v, want %v", sides, got, want)
		}
	}
}
