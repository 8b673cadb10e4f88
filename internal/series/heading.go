package series

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/words"
)

// timeUnit knows the spellings of headings. It gives zero for any other word.
func timeUnit(word string) time.Duration {
	switch word {
	case "ns", "nsec", "nano", "nanos", "nanosecond", "nanoseconds":
		return time.Nanosecond
	// The µ of a file that is not in UTF-8 arrives as U+FFFD.
	case "us", "µs", "μs", "\ufffds", "usec", "micros", "microsecond", "microseconds":
		return time.Microsecond
	case "ms", "msec", "msecs", "milli", "millis", "millisecond", "milliseconds", "millisekunden":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds",
		"sek", "sekunde", "sekunden", "seconde", "secondes", "segundo", "segundos":
		return time.Second
	case "m", "min", "mins", "minute", "minutes", "minuten", "minuto", "minutos":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours", "std", "stunde", "stunden", "heure", "heures", "hora", "horas":
		return time.Hour
	case "d", "day", "days", "tage", "jour", "jours":
		return 24 * time.Hour
	case "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

var (
	promLabels  = regexp.MustCompile(`\{("(\\.|[^"\\])*"|[^}"])*\}`)
	camelHump   = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	headingWord = regexp.MustCompile(`[\pL\x{FFFD}]+|\d+|[/%×*]`)
	// gluedUnit is the end of writespermin or opsmin.
	gluedUnit = regexp.MustCompile(`(per|writes|ops|reqs|requests|puts|events)` +
		`(sec|second|min|minute|hr|hour|day)(s?(\PL|$))`)
	bracketed = regexp.MustCompile(`[(\[].*[)\]]`)
)

// wordsOf splits offset_ms, offsetMs and "Offset (ms)" alike. A series' labels say nothing of its unit.
func wordsOf(heading string) []string {
	heading = camelHump.ReplaceAllString(promLabels.ReplaceAllString(heading, " "), "$1 $2")
	return headingWord.FindAllString(gluedUnit.ReplaceAllString(strings.ToLower(heading), " $1 $2$3"), -1)
}

var besideLostByte = regexp.MustCompile(`\d\s*\x{FFFD}|\x{FFFD}\s*(\d|\pL+)`)

// hidesUnit says whether a byte that was not UTF-8 stands where a × or a no-break space would
// change what the numbers mean. Before an s it is the µ that timeUnit knows.
func hidesUnit(heading string) bool {
	for _, match := range besideLostByte.FindAllStringSubmatch(strings.ToLower(heading), -1) {
		if next := match[1]; next == "" || isNumber(next) || next != "s" && timeUnit(next) > 0 {
			return true
		}
	}
	return false
}

func isUnitRow(r row) bool {
	parts := wordsOf(r.cell(0))
	return len(parts) == 1 && timeUnit(parts[0]) > 0
}

func isTimeWord(word string) bool {
	return slices.Contains([]string{
		"t", "ts", "time", "timestamp", "date", "datetime", "offset", "elapsed", "epoch", "unix", "utc",
		"zeit", "temps", "tiempo", "tempo",
	}, word)
}

// headsTimes says whether a heading is made only of words for a time.
func headsTimes(heading string) bool {
	parts := wordsOf(heading)
	return slices.ContainsFunc(parts, isTimeWord) &&
		!slices.ContainsFunc(parts, func(word string) bool { return !isTimeWord(word) && timeUnit(word) == 0 })
}

// mentionsTime says whether a heading, such as "seconds since start", has a word for a time
// that is not the period of a rate.
func mentionsTime(heading string) bool {
	return len(periodsIn(heading)) == 0 &&
		slices.ContainsFunc(wordsOf(withoutNames(heading)), func(word string) bool {
			return isTimeWord(word) || timeUnit(word) > 0
		})
}

// spellsUnit says whether a heading is a unit of time in full. A short one, such as min, may head a series.
func spellsUnit(heading string) bool {
	parts := wordsOf(heading)
	return len(parts) == 1 && isLongUnit(parts[0])
}

func isLongUnit(word string) bool { return len(word) > len("min") && timeUnit(word) > 0 }

var (
	hostName = regexp.MustCompile(`\b\pL[\pL\d]*([.-][\pL\d]+)+|\b[smhdk]\d\w*`)
	// promRange is the window of a function, which is not the period of its result.
	promRange = regexp.MustCompile(`\[(\d+[a-z]+)+(:\w*)?\]|\boffset \w+`)
)

// withoutNames drops those of hosts and pods, such as m0 and etcd-a-5d8f, whose letters are no units.
func withoutNames(heading string) string {
	return hostName.ReplaceAllStringFunc(heading, func(name string) string {
		speaksOfTime := slices.ContainsFunc(wordsOf(name), func(word string) bool {
			return word == "per" || word == "min" || isLongUnit(word)
		})
		if speaksOfTime || !strings.ContainsAny(name, "0123456789") {
			return name
		}
		return "name"
	})
}

// unitOfTimes is what the bare numbers below a heading count, or zero if it does not say.
func unitOfTimes(heading string) (unit time.Duration, err error) {
	parts := wordsOf(heading)
	unclear := false
	for i, word := range parts {
		named := timeUnit(word)
		if named == 0 {
			continue
		}
		multiple := i > 0 && isNumber(parts[i-1])
		unclear = unclear || multiple || (unit != 0 && unit != named)
		unit = named
	}
	isEpoch := slices.ContainsFunc(parts, func(word string) bool {
		return word == "utc" || word == "unix" || word == "epoch"
	})
	if unclear || (unit == 0 && !isEpoch && bracketed.MatchString(heading)) {
		return 0, fmt.Errorf("the heading %s leaves the unit of the times unclear; "+
			"head them like offset_s, offset_ms or offset_min",
			words.Quote(heading))
	}
	return unit, nil
}

// periodsIn lists the spans of time that a text counts by, as in writes/min, "per 5 minutes" or rpm.
func periodsIn(text string) (periods []time.Duration) {
	parts := wordsOf(text)
	for i, word := range parts {
		switch word {
		case "rps", "qps", "wps", "tps", "reqps":
			periods = append(periods, time.Second)
		case "rpm", "qpm", "wpm", "tpm", "opm", "reqpm":
			periods = append(periods, time.Minute)
		case "rph", "qph", "hourly":
			periods = append(periods, time.Hour)
		case "daily":
			periods = append(periods, 24*time.Hour)
		case "/", "per", "pro", "par", "por", "a", "an", "each", "every":
			rest, count := parts[i+1:], uint64(1)
			if len(rest) > 1 && isNumber(rest[0]) {
				count, _ = strconv.ParseUint(rest[0], 10, 12) // Too large a count gives the largest.
				rest = rest[1:]
			}
			if len(rest) > 0 && timeUnit(rest[0]) > 0 && count > 0 {
				periods = append(periods, time.Duration(count)*timeUnit(rest[0]))
			}
		}
	}
	return slices.Compact(periods)
}

var (
	// These match a heading's words, with a space between each two.
	scaledHeading = regexp.MustCompile(`\b(k|kilo|kops|kreq|krps|kqps|thousands?|` +
		`tsd|tausend|millions?|mio|000|1000 s)\b` +
		`|(\bx|×|\*|\bin) 10+\b|[*×] \d+|\d+ [*×]|\b60 x\b|\bx 60\b|/ \d+($| by\b| without\b)`)
	otherQuantity = regexp.MustCompile(`\b(bytes?|[kmg] ?i? ?b|[kmg]bit|[kmg]bps|percent|histogram quantile)\b|%`)
	countHeading  = regexp.MustCompile(`\b(increase|i?delta|cumulative|(count|sum) over time|` +
		`(per|/) (interval|step|bucket|bin|sample|month|year))\b`)
)

// periodOfRates is the time in which the operations below a heading come, or zero if it does not say.
func periodOfRates(heading string, titles []string) (time.Duration, error) {
	refuse := func(text, why string) (time.Duration, error) {
		return 0, fmt.Errorf("%s %s; give plain counts of operations, and head them like writes/s or writes/min",
			words.Quote(text), why)
	}
	plain := withoutNames(heading)
	periods := periodsIn(plain)
	switch parts := strings.Join(wordsOf(plain), " "); {
	case otherQuantity.MatchString(parts):
		return refuse(heading, "heads no rate of operations")
	case scaledHeading.MatchString(parts):
		return refuse(heading, "heads scaled numbers")
	case len(periods) > 1, len(periods) == 0 && (countHeading.MatchString(parts) || hintsAtPeriod(plain)):
		return refuse(heading, "leaves unclear in what time its operations come")
	case len(periods) == 1:
		return periods[0], nil
	}
	for _, title := range titles {
		if slices.ContainsFunc(periodsIn(title), func(period time.Duration) bool { return period != time.Second }) {
			return refuse(title, "above the table may give the unit of the rates")
		}
	}
	return 0, nil
}

var (
	// These match a heading's words too. A span of time beside the first is a window.
	windowed = regexp.MustCompile(`\b(i?rate|deriv|avg|average|mean)\b`)
	// rateWords say that a counter was made a rate.
	rateWords = regexp.MustCompile(`\b(i?rate|deriv|increase)\b`)

	callsRate   = regexp.MustCompile(`\b(i?rate|deriv)\s*\(`)
	isQuery     = regexp.MustCompile(`\{.*\}|\w\(|\b(by|without)\s*\(`)
	nameLabel   = regexp.MustCompile(`__name__\s*=~?\s*"?([\w:]+)`)
	counterName = regexp.MustCompile(`\w_(total|count|sum|bucket)\b`)
)

// hintsAtPeriod says whether a heading has a minute or more, as in "writes (min)" or
// writes_5m, without saying that it counts by it.
func hintsAtPeriod(heading string) bool {
	if callsRate.MatchString(heading) {
		return false
	}
	parts := wordsOf(promRange.ReplaceAllString(heading, " "))
	isWindow := windowed.MatchString(strings.Join(parts, " "))
	inBrackets := wordsOf(bracketed.FindString(heading))
	for i, word := range parts {
		switch {
		case timeUnit(word) < time.Minute:
		case i > 0 && isNumber(parts[i-1]):
			if !isWindow {
				return true
			}
		// At the start, min is a minimum.
		case isLongUnit(word), word == "min" && i > 0, slices.Equal(inBrackets, []string{word}):
			return true
		}
	}
	return false
}

// namesCounter says whether a heading has a Prometheus counter, and nothing that makes a rate of it.
func namesCounter(heading string) bool {
	text := promLabels.ReplaceAllString(heading, " ")
	if name := nameLabel.FindStringSubmatch(heading); name != nil {
		text += " " + name[1]
	}
	return counterName.MatchString(text) && len(periodsIn(withoutNames(text))) == 0 &&
		!rateWords.MatchString(strings.Join(wordsOf(text), " "))
}
