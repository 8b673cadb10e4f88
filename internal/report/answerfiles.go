package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// CutShort makes the answer that of a command which ends with an error, and so exits as
// inconclusive unless it found a violation. A nil error changes nothing.
func (a *Answer) CutShort(err error) {
	if err == nil {
		return
	}
	a.Caveats = slices.Concat([]string{err.Error()}, a.Caveats)
	if a.Outcome != results.Violation {
		a.Outcome = results.Inconclusive
	}
}

// Save writes the page under the given name, summary.md and junit.xml. A failure cuts the
// answer short, and JUnit comes last so that it still agrees with the exit code.
func (a *Answer) Save(dir, page string) error {
	var errs []error
	for _, file := range []struct {
		name  string
		write func(*Answer, io.Writer) error
	}{{page, (*Answer).Write}, {"summary.md", (*Answer).WriteMarkdown}, {"junit.xml", (*Answer).writeJUnit}} {
		var text bytes.Buffer
		err := file.write(a, &text)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, file.name), text.Bytes(), 0o666)
		}
		a.CutShort(err)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (a *Answer) writeJUnit(w io.Writer) error {
	message := strings.Join(slices.Concat([]string{a.Headline}, a.Caveats), "\n")
	outcome := render.Case{Class: "verdict", Name: "outcome", Outcome: a.Outcome, Message: message}
	return render.JUnit(w, a.Title, slices.Concat([]render.Case{outcome}, a.Cases))
}

// WriteMarkdown writes all but the charts, as GitHub shows it in a job's summary.
func (a *Answer) WriteMarkdown(w io.Writer) error {
	var out strings.Builder
	text := render.MarkdownText
	fmt.Fprintf(&out, "## %s: %s\n\n%s\n\n", text(a.Verdict()), text(a.Title), text(a.Headline))
	list := func(items []string) {
		for _, item := range items {
			fmt.Fprintf(&out, "- %s\n", text(item))
		}
		if len(items) > 0 {
			out.WriteString("\n")
		}
	}
	list(a.Caveats)
	for _, s := range a.Sections {
		if len(s.Rows)+len(s.Paragraphs) == 0 {
			continue
		}
		fmt.Fprintf(&out, "### %s\n\n", text(s.Heading))
		rule := "|---"
		if s.Numeric {
			rule = "|--:"
		}
		for i, row := range s.Rows {
			for _, cell := range row {
				fmt.Fprintf(&out, "| %s ", text(cell))
			}
			out.WriteString("|\n")
			if i == 0 {
				out.WriteString("|---" + strings.Repeat(rule, len(row)-1) + "|\n")
			}
			if i == len(s.Rows)-1 {
				out.WriteString("\n")
			}
		}
		list(s.Paragraphs)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
