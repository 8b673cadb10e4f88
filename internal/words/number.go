package words

import (
	"math"
	"strconv"
	"strings"
)

// Count gives "1 member" or "1,200 members".
func Count[N ~int | ~int64 | ~float64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(float64(n), 3) + " " + noun
}

// Significant rounds to that many digits.
func Significant(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return rounded
}

// Number rounds to that many digits, but keeps every digit before the point, and groups
// those in threes.
func Number(value float64, digits int) string {
	if math.Abs(value) >= math.Pow10(digits) {
		value = math.Round(value)
	} else {
		value = Significant(value, digits)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
