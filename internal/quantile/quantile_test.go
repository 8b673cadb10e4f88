package quantile

import (
	"slices"
	"testing"
)

func TestQuantilesInterpolateAndKeepTheOrder(t *testing.T) {
	values := []float64{8, 1, 4, 2}
	for share, want := range map[float64]float64{0: 1, 0.25: 1.75, 0.5: 3, 0.75: 5, 1: 8} {
		if got := Of(values, share); got != want {
			t.Errorf("the quantile at %v is %v, want %v", share, got, want)
		}
	}
	if odd, one, none := Median(values[:3]), Median(values[:1]), Median(nil); odd != 4 || one != 8 || none != 0 {
		t.Errorf("the medians are %v, %v and %v, want 4, 8 and 0", odd, one, none)
	}
	if !slices.Equal(values, []float64{8, 1, 4, 2}) {
		t.Errorf("the values became %v", values)
	}
}
