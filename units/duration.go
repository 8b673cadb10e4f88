package units

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var durationKind = kind{"duration", "500ms, 30s, 5m or 1h30m"}

var (
	wellFormedDuration = regexp.MustCompile(`^\+?((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+$`)
	spaceBesideUnit    = regexp.MustCompile(`\s+(\pL)|(\pL)\s+`)
)

// ParseDuration reads a duration of zero or more, such as 500ms, 1h30m or 30 s.
// The only number that may come without a unit is 0.
func ParseDuration(text string) (time.Duration, error) {
	number, unit, err := durationKind.split(text)
	if err != nil {
		return 0, err
	}
	if unit == "" {
		if strings.Trim(number, "0.") == "" {
			return 0, nil
		}
		return 0, fmt.Errorf("%s has no unit; write %ss for seconds or %[2]sms for milliseconds", quote(text), number)
	}
	compact := spaceBesideUnit.ReplaceAllString(strings.TrimSpace(text), "$1$2")
	d, err := time.ParseDuration(compact)
	switch {
	case err == nil && d >= 0:
		return d, nil
	case wellFormedDuration.MatchString(compact):
		return 0, durationKind.tooLarge(text)
	}
	return 0, durationKind.invalid(text)
}

// FormatDuration writes a duration exactly, without parts that are zero: 5m
// where time.Duration writes 5m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return strings.Replace(text, "h0m", "h", 1)
}
