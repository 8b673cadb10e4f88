package units

import (
	"math"
	"math/big"
	"strings"
)

// Ratio is a share, in which 1 is the whole. As text it is 0.01 or 1%.
type Ratio float64

var ratioKind = kind{"ratio", "0.01 or 1%"}

// String writes the ratio exactly, as a percentage.
func (r Ratio) String() string {
	// Moving the point is exact, where multiplying by 100 would make 7% into
	// 7.000000000000001%.
	text := decimal(float64(r))
	exact, finite := new(big.Rat).SetString(text)
	if !finite {
		return text
	}
	_, fraction, _ := strings.Cut(text, ".")
	return exact.Mul(exact, big.NewRat(100, 1)).FloatString(max(len(fraction)-2, 0)) + "%"
}

// MarshalText returns the text of String.
func (r Ratio) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a ratio, which may be above 1.
func (r *Ratio) UnmarshalText(data []byte) error {
	text := string(data)
	number, unit, err := ratioKind.split(text)
	if err != nil {
		return err
	}
	exact, valid := new(big.Rat).SetString(number)
	if !valid || unit != "" && unit != "%" {
		return ratioKind.invalid(text)
	}
	if unit == "%" {
		exact.Quo(exact, big.NewRat(100, 1))
	}
	value, _ := exact.Float64()
	if math.IsInf(value, 0) {
		return ratioKind.tooLarge(text)
	}
	*r = Ratio(value)
	return nil
}
