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

// This file reads what one cell holds: a number or a time.

// A DecimalMark is the sign before a number's fraction. The other one groups thousands.
type DecimalMark string

const (
	unknownMark  DecimalMark = ""
	decimalPoint DecimalMark = "point"
	decimalComma DecimalMark = "comma"
)

var (
	decimalNumber = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	swapMarks     = strings.NewReplacer(".", ",", ",", ".")
	thousands     = regexp.MustCompile(`^\+?[1-9]\d{0,2}([, '’\x{202f}\x{2009}]\d{3})+(\.\d*)?$`)
	groupSigns    = regexp.MustCompile(`[^\d.]`)
)

// read gives the value of a number that is written with this mark.
func (m DecimalMark) read(text string) (value float64, isNumber bool) {
	if m == decimalComma {
		text = swapMarks.Replace(text)
	}
	if thousands.MatchString(text) {
		text = groupSigns.ReplaceAllString(text, "")
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && decimalNumber.MatchString(text)
}

func isNumber(text string) bool {
	_, withPoint := decimalPoint.read(text)
	_, withComma := decimalComma.read(text)
	return withPoint || withComma
}

// markOf goes by the first cell of a column that only one mark can read, as 42.5 or 1.200,5.
func markOf(cells []string) DecimalMark {
	for _, cell := range cells {
		_, withPoint := decimalPoint.read(cell)
		_, withComma := decimalComma.read(cell)
		switch {
		case withPoint && !withComma:
			return decimalPoint
		case withComma && !withPoint:
			return decimalComma
		}
	}
	return unknownMark
}

// parse reads a text for which isNumber holds. It never guesses what 1.200 means.
func (m DecimalMark) parse(text string) (float64, error) {
	if m != unknownMark {
		value, fits := m.read(text)
		if !fits {
			return 0, fmt.Errorf("%s does not fit a column with a decimal %s; write all its numbers in one way",
				words.Quote(text), m)
		}
		return value, nil
	}
	withPoint, _ := decimalPoint.read(text)
	if withComma, _ := decimalComma.read(text); withComma != withPoint {
		return 0, fmt.Errorf("%s is ambiguous; add decimal: point if it is %v, or decimal: comma if it is %v",
			words.Quote(text), withPoint, withComma)
	}
	return withPoint, nil
}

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
