package results

import (
	"math"
	"strconv"
	"strings"
)

// Format writes a value for people to read, to three digits or a whole number:
// 41.2ms, 1.5MiB, 19,410, 0.25% or 200/s. Only zero is written as zero, and only
// the whole as 100%.
func (u Unit) Format(value float64) string { return u.format(value, 3) }

func (u Unit) format(value float64, digits int) string {
	switch u {
	case Seconds:
		if value != 0 && significant(math.Abs(value), digits) < 1 {
			return number(value*1e3, digits) + "ms"
		}
		return number(value, digits) + "s"
	case BytesPerSecond:
		if value < 0 {
			return "-" + u.format(-value, digits)
		}
		return Bytes.format(value, digits) + "/s"
	case Bytes:
		unit := "B"
		for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
			if value >= 1024 {
				value, unit = value/1024, larger
			}
		}
		return number(value, digits) + unit
	case Ratio:
		for value < 1 && significant(value, digits) == 1 {
			digits++
		}
		return number(value*100, digits) + "%"
	case PerSecond:
		return number(value, digits) + "/s"
	}
	return number(value, digits)
}

func significant(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return rounded
}

// number keeps every digit before the point, and groups them in threes.
func number(value float64, digits int) string {
	if math.Abs(value) >= math.Pow10(digits) {
		value = math.Round(value)
	} else {
		value = significant(value, digits)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// String gives the bucket's bounds and the mean, as in "8ms to 16ms, mean 3.2ms".
func (b Bucket) String() string {
	mean := ", mean " + Seconds.Format(b.Mean)
	// A fourth digit shows etcd's bounds as they are: 1.024s.
	switch lower := Seconds.format(b.Lower, 4); {
	case b.Upper == nil:
		return "over " + lower + mean
	case b.Lower == 0:
		return "up to " + Seconds.format(*b.Upper, 4) + mean
	default:
		return lower + " to " + Seconds.format(*b.Upper, 4) + mean
	}
}
