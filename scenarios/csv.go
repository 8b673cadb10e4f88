package scenarios

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// readRates reads a table of times and rates. An error does not repeat the path.
func readRates(path string) ([]workload.Point, error) {
	// A shared scenario must not make us wait on a pipe or a terminal.
	if info, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%w; check the path", withoutPath(err))
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("this is not a regular file; name a CSV file")
	}
	text, err := readText(path, maxCSVSize)
	if err != nil {
		return nil, err
	}
	return parseRates(text)
}

// A row is the cells of one line, without the empty ones at its ends.
type row struct {
	line  int
	cells []string
}

// A moment is a time in a table. An offset counts from the Unix epoch.
type moment struct {
	time.Time
	offset bool
}

// parseRates reads rows of a time and a rate. Timestamps count from the first row.
// A row without a rate is a gap in the series, which its neighbours bridge.
func parseRates(text string) ([]workload.Point, error) {
	// A bare first offset of more seconds than this is more likely a date.
	const lateStart = 10_000
	rows, separator, err := splitRows(text)
	if err != nil {
		return nil, err
	}
	var (
		points      []workload.Point
		first, last moment
	)
	for i, r := range rows {
		at, known := parseMoment(r.cells[0])
		if i == 0 {
			first, last = at, at
		}
		switch {
		case !known || at.offset != first.offset:
			return nil, fmt.Errorf("line %d: %s is not a time like that of the first row; %s", r.line, quote(r.cells[0]), timeRemedy)
		case i == 0 && at.offset && at.Unix() > lateStart && decimalNumber.MatchString(r.cells[0]):
			return nil, fmt.Errorf("line %d: %s may be a spreadsheet's count of days; %s", r.line, quote(r.cells[0]), timeRemedy)
		case len(r.cells) > 2:
			return nil, fmt.Errorf("line %d has %d columns; keep one of times and one of rates, with a point for decimals", r.line, len(r.cells))
		case i > 0 && at.Before(last.Time):
			return nil, fmt.Errorf("line %d goes back in time; export one series, oldest row first", r.line)
		}
		last = at
		if len(r.cells) == 1 || slices.Contains([]string{"nan", "null", "undefined"}, strings.ToLower(r.cells[1])) {
			continue
		}
		rate, err := parseCell(r.cells[1], separator)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
		start := first.Time
		if at.offset {
			start = time.Unix(0, 0)
		}
		points = append(points, workload.Point{At: at.Sub(start), Rate: rate})
	}
	if len(points) == 0 {
		return nil, errors.New("no row has a time and then a rate; " + timeRemedy)
	}
	return points, nil
}

const timeRemedy = "write times as Unix seconds or milliseconds, 2026-01-31T12:00:00Z, 2026-01-31 12:00:00 or offsets such as 30s"

// splitRows finds the first line that starts with a time, and splits the text from
// there at the separator of that line. What comes before is titles and headers.
func splitRows(text string) ([]row, rune, error) {
	const mostHeaders = 20
	lines := strings.SplitAfterN(text, "\n", mostHeaders+1)
	for i, line := range lines[:min(len(lines), mostHeaders)] {
		for _, separator := range "\t;|," {
			rows, _ := readRows(line, separator, i)
			if len(rows) == 0 || !strings.ContainsRune(line, separator) {
				continue
			}
			if _, known := parseMoment(rows[0].cells[0]); known {
				rows, err := readRows(strings.Join(lines[i:], ""), separator, i)
				return rows, separator, err
			}
		}
		// Skipping a row of data as a header would shift every time.
		if startsWithDigit.MatchString(line) {
			return nil, 0, fmt.Errorf("line %d does not start with a time and a rate; %s", i+1, timeRemedy)
		}
	}
	return nil, 0, nil
}

var startsWithDigit = regexp.MustCompile(`^[\s",;'-]*\d[^\pL]*$|^[\s",;'-]*\d.*[,;\t|]\s*"?\d`)

// readRows splits text that comes after so many skipped lines.
func readRows(text string, separator rune, skipped int) ([]row, error) {
	table := csv.NewReader(strings.NewReader(text))
	table.Comma, table.Comment, table.FieldsPerRecord = separator, '#', -1
	table.LazyQuotes, table.TrimLeadingSpace = true, separator != '\t'
	var rows []row
	for {
		cells, err := table.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w; export the file again", err)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if start := slices.IndexFunc(cells, func(cell string) bool { return cell != "" }); start >= 0 {
			line, _ := table.FieldPos(0)
			rows = append(rows, row{skipped + line, cells[start:]})
		}
		if len(rows) > maxPoints {
			return nil, fmt.Errorf("it has more than the limit of %d rows; export it with a longer step", maxPoints)
		}
	}
}

func parseMoment(text string) (at moment, known bool) {
	// As Unix times these are in 2001 and 1973; as offsets, beyond any run.
	const unixSeconds, unixMilliseconds, tooLate = 1e9, 1e11, 1e13
	if decimalNumber.MatchString(text) {
		number, _ := strconv.ParseFloat(text, 64)
		if number >= unixMilliseconds {
			return moment{Time: time.UnixMicro(int64(math.Round(number * 1e3)))}, number < tooLate
		}
		return moment{time.UnixMicro(int64(math.Round(number * 1e6))), number < unixSeconds}, true
	}
	if offset, err := units.ParseDuration(text); err == nil {
		return moment{time.Unix(0, 0).Add(offset), true}, true
	}
	for _, layout := range []string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", time.DateTime, "2006-01-02 15:04"} {
		if stamp, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil {
			return moment{Time: stamp}, true
		}
	}
	return moment{}, false
}

var (
	// A comma before three digits may part thousands or decimals.
	decimalComma = regexp.MustCompile(`^(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d{3})$`)
	// Grafana's formatted data carries the panel's unit.
	perSecondUnit = regexp.MustCompile(`\s*(ops/s|req/s|wr/s|c/s|ops|reqps|rps|wps)$`)
)

func parseCell(text string, separator rune) (units.Rate, error) {
	text = perSecondUnit.ReplaceAllString(text, "")
	if separator != ',' && decimalComma.MatchString(text) {
		text = strings.Replace(text, ",", ".", 1)
	}
	return unmarshal[units.Rate](text)
}
