package series

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

// A moment is a time in a series. An offset counts from the Unix epoch.
type moment struct {
	time.Time
	kind momentKind
}

// Moments of different kinds cannot be put in order.
type momentKind int

const (
	offsetTime momentKind = iota
	unixTime
	zonedTime
	// localTime is a date in a time zone that the file does not name.
	localTime
)

func offsetMoment(offset time.Duration) moment {
	return moment{time.Unix(0, 0).Add(offset), offsetTime}
}

const timeRemedy = "write times as 2026-01-31 12:00:00, 2026-01-31T12:00:00Z, Unix seconds or milliseconds, " +
	"or offsets such as 30s"

var (
	dayAndMonth = regexp.MustCompile(`^(\d\d?)[/.-](\d\d?)[/.-](\d\d|\d{4})\b`)
	tidyDate    = strings.NewReplacer(" UTC", "Z", " GMT", "Z", "T", " ", "/", "-", " +", "+", " -", "-")
)

// parseMoment reads a date, or an offset with its unit.
func parseMoment(text string) (moment, error) {
	if offset, err := units.ParseDuration(text); err == nil {
		return offsetMoment(offset), nil
	}
	date := tidyDate.Replace(text)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		if at, err := time.Parse(layout, date); err == nil {
			return moment{at, localTime}, nil
		}
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if at, err := time.Parse(layout+zone, date); err == nil {
				return moment{at, zonedTime}, nil
			}
		}
	}
	if parts := dayAndMonth.FindStringSubmatch(text); parts != nil {
		first, _ := strconv.Atoi(parts[1])
		second, _ := strconv.Atoi(parts[2])
		if first != second && max(first, second) <= int(time.December) {
			return moment{}, fmt.Errorf("%s is ambiguous, since the day or the month may come first; %s",
				words.Quote(text), timeRemedy)
		}
	}
	return moment{}, notATime(text)
}

func notATime(text string) error {
	return fmt.Errorf("%s is not a time that etcdbench reads; %s", words.Quote(text), timeRemedy)
}

// countedMoment takes a bare number for a count of a unit. If that is zero, the number's
// size tells seconds from Unix milliseconds.
func countedMoment(number float64, unit time.Duration) (at moment, known bool) {
	// As Unix times these are in 2001, 1973 and 2286; as offsets, beyond any run.
	const unixSeconds, unixMilliseconds, tooLate = 1e9, 1e11, 1e10
	if unit == 0 {
		unit = time.Second
		if number >= unixMilliseconds {
			unit = time.Millisecond
		}
	}
	seconds := number * unit.Seconds()
	if seconds < 0 || seconds >= tooLate {
		return moment{}, false
	}
	at.Time = time.UnixMicro(int64(math.Round(number * (float64(unit) / float64(time.Microsecond))))).UTC()
	if seconds >= unixSeconds {
		at.kind = unixTime
	}
	return at, true
}
