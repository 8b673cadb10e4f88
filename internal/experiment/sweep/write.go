package sweep

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/words"
)

// The files that Save writes.
const (
	csvFile  = "sweep.csv"
	pageFile = "sweep.html"
)

// Save writes the CSV and the page of curves into the sweep's directory.
func (t Table) Save() error {
	var rows, page bytes.Buffer
	if err := errors.Join(t.writeCSV(&rows), t.curves().Write(&page)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(t.Dir, csvFile), rows.Bytes(), 0o666),
		os.WriteFile(filepath.Join(t.Dir, pageFile), page.Bytes(), 0o666),
	)
}

// WriteText writes the table and its notes for a terminal.
func (t Table) WriteText(w io.Writer) error {
	// Headings of two lines keep the columns narrow.
	scopes := make([]string, len(t.Axes)+1)
	for _, c := range t.Columns {
		scopes = append(scopes, c.scope())
	}
	var aligned strings.Builder
	tabs := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, line := range slices.Insert(t.grid(func(c Column) string { return c.Metric }), 1, scopes) {
		for _, cell := range line {
			fmt.Fprint(tabs, words.Printable(cell), "\t")
		}
		fmt.Fprintln(tabs)
	}
	flushed := tabs.Flush()
	var out strings.Builder
	for line := range strings.Lines(aligned.String()) {
		if line = strings.TrimRight(line, " \n"); line != "" {
			out.WriteString(line + "\n")
		}
	}
	for i, note := range t.notes() {
		if i == 0 {
			out.WriteString("\n")
		}
		out.WriteString(words.Printable(note) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return errors.Join(flushed, err)
}

// writeCSV writes a row for each run, with figures in seconds, bytes, counts and ratios.
func (t Table) writeCSV(w io.Writer) error {
	head := append(paths(t.Axes), "round", "seed", "outcome", "harness-overloaded", "folder")
	for _, c := range t.Columns {
		head = append(head, fmt.Sprintf("%s (%s)", c.title(), c.Unit))
	}
	lines := [][]string{asText(append(head, "own-limit"))}
	for _, row := range t.Rows {
		for _, run := range row.Runs {
			folder := filepath.Join(filepath.Base(row.Dir), filepath.Base(run.Dir))
			line := append(asText(row.Values), strconv.Itoa(run.Round), strconv.FormatUint(run.Seed, 10),
				string(run.Outcome), strconv.FormatBool(run.Overloaded), folder)
			for _, figure := range run.Figures {
				if figure == nil {
					line = append(line, "")
				} else {
					line = append(line, strconv.FormatFloat(*figure, 'f', -1, 64))
				}
			}
			lines = append(lines, append(line, string(run.OwnLimit)))
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// asText puts an apostrophe before what a spreadsheet would take for a formula.
func asText(fields []string) []string {
	out := slices.Clone(fields)
	for i, field := range out {
		if strings.IndexAny(field, "=+-@\t\r") == 0 {
			out[i] = "'" + field
		}
	}
	return out
}

// curves runs along the first axis, with a line for each combination of the others.
func (t Table) curves() *report.Curves {
	page := &report.Curves{
		Title: "Sweep of " + t.Scenario, Notes: t.notes(), Table: t.grid(Column.title),
		Setting: t.Axes[0].Path, Values: t.Axes[0].Values,
	}
	others := combine(t.Axes[1:])
	for i, c := range t.Columns {
		chart := report.Curve{Title: c.title(), Unit: c.Unit}
		for j, other := range others {
			line := report.Line{Name: other.Label(t.Axes[1:])}
			for step := range page.Values {
				line.Runs = append(line.Runs, t.Rows[step*len(others)+j].Cells[i].Samples)
			}
			chart.Lines = append(chart.Lines, line)
		}
		page.Charts = append(page.Charts, chart)
	}
	return page
}
