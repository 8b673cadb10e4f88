package units

import (
	"math"
	"strconv"
	"strings"
)

// Rate is a number of events a second. As text it is 200, 200/s, 600/m or 10/h.
type Rate float64

var rateKind = kind{"rate", "200, 200/s or 600/m"}

// rateUnits gives the seconds in each unit.
var rateUnits = map[string]float64{"": 1, "/s": 1, "/sec": 1, "/m": 60, "/min": 60, "/h": 3600}

// String writes the rate exactly: by the second, unless that takes many digits
// and it is a whole number by the minute or the hour.
func (r Rate) String() string {
	const tidy = 8
	perSecond := decimal(float64(r))
	if len(perSecond) > tidy && strings.Contains(perSecond, ".") {
		for _, unit := range []string{"/m", "/h"} {
			seconds := rateUnits[unit]
			if count := math.Round(float64(r) * seconds); count/seconds == float64(r) {
				return decimal(count) + unit
			}
		}
	}
	return perSecond + "/s"
}

// MarshalText returns the text of String.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a rate. A bare number counts events a second.
func (r *Rate) UnmarshalText(data []byte) error {
	text := string(data)
	number, unit, err := rateKind.split(text)
	if err != nil {
		return err
	}
	seconds, known := rateUnits[strings.ReplaceAll(unit, " ", "")]
	if !known {
		return rateKind.invalid(text)
	}
	count, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return rateKind.tooLarge(text)
	}
	*r = Rate(count / seconds)
	return nil
}
