package sweep

import (
	"cmp"
	"encoding"
	"slices"

	"github.com/etcdbench/etcdbench/units"
)

// ordered says whether the values are quantities of one kind that only rise or only fall.
func (a Axis) ordered() bool {
	return monotonic(a.Values, units.ParseDuration) ||
		monotonic(a.Values, parse[units.Size]) ||
		monotonic(a.Values, parse[units.Bandwidth]) ||
		monotonic(a.Values, parse[units.Rate]) ||
		monotonic(a.Values, parse[units.Ratio])
}

func monotonic[T cmp.Ordered](texts []string, read func(string) (T, error)) bool {
	var values []T
	for _, text := range texts {
		value, err := read(text)
		if err != nil {
			return false
		}
		values = append(values, value)
	}
	rises := slices.IsSorted(values)
	slices.Reverse(values)
	return rises || slices.IsSorted(values)
}

func parse[T cmp.Ordered, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (value T, err error) {
	err = P(&value).UnmarshalText([]byte(text))
	return value, err
}
