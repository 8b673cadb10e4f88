package capacity

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

// A scale reads and writes one kind of quantity.
type scale struct {
	parse func(string) (float64, error)
	// tidy rounds a value to one that a person would type, by at most half a percent
	// where the quantity is fine enough.
	tidy   func(float64) float64
	format func(float64) string
	// step is the lowest value above zero.
	step float64
}

// ceiling keeps every quantity exact in a float, and within an int64.
const ceiling = 1 << 53

var (
	counts = scale{
		parse: func(text string) (float64, error) {
			n, err := strconv.ParseUint(text, 10, 53)
			return float64(n), err
		},
		tidy:   wholeDigits,
		format: func(v float64) string { return strconv.FormatFloat(v, 'f', 0, 64) },
		step:   1,
	}
	// durations count nanoseconds.
	durations = scale{
		parse: func(text string) (float64, error) {
			d, err := units.ParseDuration(text)
			return float64(d), err
		},
		tidy:   wholeDigits,
		format: func(v float64) string { return units.FormatDuration(time.Duration(v)) },
		step:   float64(time.Microsecond),
	}
	rates      = scaleOf[units.Rate](threeDigits, 0.01)
	ratios     = scaleOf[units.Ratio](threeDigits, 0.0001)
	sizes      = scaleOf[units.Size](wholeUnits, 1)
	bandwidths = scaleOf[units.Bandwidth](wholeUnits, 1)
)

type quantity interface {
	~int64 | ~float64
	String() string
}

func scaleOf[Q quantity, P interface {
	*Q
	UnmarshalText([]byte) error
}](tidy func(float64) float64, step float64) scale {
	return scale{
		parse: func(text string) (float64, error) {
			var q Q
			err := P(&q).UnmarshalText([]byte(text))
			return float64(q), err
		},
		tidy: tidy, format: func(v float64) string { return Q(v).String() }, step: step,
	}
}

// scaleFor finds the first scale that reads all the texts, but for the empty ones.
func scaleFor(texts ...string) (scale, bool) {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	for _, s := range []scale{counts, durations, rates, sizes, bandwidths, ratios} {
		if len(texts) > 0 && !slices.ContainsFunc(texts, s.refuses) {
			return s, true
		}
	}
	return scale{}, false
}

func (s scale) refuses(text string) bool {
	_, err := s.parse(text)
	return err != nil
}

func threeDigits(v float64) float64 { return words.Significant(v, 3) }

func wholeDigits(v float64) float64 { return math.Round(threeDigits(v)) }

func wholeUnits(v float64) float64 {
	unit := 1.0
	for v >= 100*1024*unit {
		unit *= 1024
	}
	return math.Round(v/unit) * unit
}
