package results

import (
	"math"

	"github.com/etcdbench/etcdbench/internal/words"
)

// Format writes a value for people to read, to three digits or a whole number:
// 41.2ms, 1.5MiB, 19,410, 0.25% or 200/s. Only zero is written as zero, and only
// the whole as 100%.
func (u Unit) Format(value float64) string { return u.format(value, 3) }

func (u Unit) format(value float64, digits int) string {
	switch u {
	case Seconds:
		if value != 0 && words.Significant(math.Abs(value), digits) < 1 {
			return words.Number(value*1e3, digits) + "ms"
		}
		return words.Number(value, digits) + "s"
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
		return words.Number(value, digits) + unit
	case Ratio:
		for value < 1 && words.Significant(value, digits) == 1 {
			digits++
		}
		return words.Number(value*100, digits) + "%"
	case PerSecond:
		return words.Number(value, digits) + "/s"
	}
	return words.Number(value, digits)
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
