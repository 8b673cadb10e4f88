package explore

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

const dirsShown = 5

// line tells of a trial that has just been added.
func (s *Summary) line(t trial, kept bool, dir string) string {
	outcome, details := "pass", ""
	if t.inconclusive != nil {
		outcome, details = "inconclusive", "\n    "+words.Printable(t.inconclusive.Summary)
	}
	for _, symptom := range t.symptoms {
		outcome = strings.ToUpper(string(t.symptoms[0].Kind))
		i, news := s.failureGroupOf(symptom), "again"
		if s.Findings[i].Count == 1 {
			news = "new"
		}
		details += fmt.Sprintf("\n    finding %d, %s: %s: %s", i+1, news, symptom.Label(), words.Printable(symptom.Example+symptom.Where))
	}
	if kept {
		details += "\n    saved in " + filepath.Join(dir, t.dir)
	}
	return fmt.Sprintf("%s trial %d: %s in %.1fs (%s)%s",
		clock(s.Seconds), t.number, outcome, t.took.Seconds(), strings.Join(t.ingredients, ", "), details)
}

func clock(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

var endings = map[Ending]string{
	AllTrials:   "It ran all its trials.",
	OutOfTime:   "Its time was up.",
	Found:       "It stopped at the first finding; --keep-going goes on.",
	Interrupted: "It was interrupted.",
	GaveUp:      fmt.Sprintf("It gave up after %d inconclusive trials in a row.", mostInconclusive),
	Unsaved:     "It stopped because its folder could not be written.",
}

// WriteText writes the summary of the exploration in dir. quote makes a word safe for a shell.
func (s *Summary) WriteText(w io.Writer, dir string, quote func(string) string) error {
	var out strings.Builder
	say := func(indent, format string, args ...any) {
		for i, line := range words.Wrap(fmt.Sprintf(format, args...), 110) {
			out.WriteString(indent + strings.Repeat("  ", min(i, 1)) + line + "\n")
		}
	}
	s.Coverage.describe(func(title string, items []string) {
		if len(items) > 0 {
			say("", "%s: %s", title, strings.Join(items, ", "))
		}
	})
	if s.Trials > 0 {
		say("", "Inconclusive: %d of %s (%.1f%%)",
			s.Inconclusive, words.Count(s.Trials, "trial"), 100*float64(s.Inconclusive)/float64(s.Trials))
	}
	for _, d := range slices.SortedStableFunc(slices.Values(s.Doubts), func(a, b InconclusiveGroup) int { return b.Count - a.Count }) {
		say("  ", "%d for %s (%s), such as: %s", d.Count, d.Reason, strings.Join(d.Folders, ", "),
			words.Printable(d.Example))
	}

	for i, f := range s.Findings {
		out.WriteString("\n")
		say("", "Finding %d, %s: in %s, first in trial %d after %s",
			i+1, f.Label(), words.Count(f.Count, "trial"), f.FirstTrial, clock(f.FirstAfter))
		say("  ", "%s%s", f.Example, f.Where)
		if f.Count > 1 && len(f.Ingredients) > 0 {
			say("  ", "All of them had: %s", strings.Join(f.Ingredients, ", "))
		}
		more := ""
		if len(f.Folders) > dirsShown {
			more = fmt.Sprintf(" and %d more", len(f.Folders)-dirsShown)
		}
		say("  ", "Saved in %s%s", strings.Join(f.Folders[:min(len(f.Folders), dirsShown)], ", "), more)
		first, match := filepath.Join(dir, f.Folders[0]), ""
		if f.second {
			match = " --match " + quote(f.Signature)
		}
		fmt.Fprintf(&out, "  etcdbench run %s%s\n  etcdbench shrink %s%s\n",
			quote(filepath.Join(first, resultdir.ScenarioFile)), s.Etcd.Flag(quote), quote(first), match)
	}

	out.WriteString("\n")
	verdict := words.Count(len(s.Findings), "finding")
	if s.Trials == s.Inconclusive {
		verdict = "no trial could be judged"
	} else if s.Failed == 0 {
		verdict = "nothing found"
	}
	say("", "%s: %s on etcd %s, with seed %d, in %s.", strings.ToUpper(string(s.Outcome)), verdict, s.Etcd.Release, s.Seed, clock(s.Seconds))
	say("", "Of %s, %d passed, %d failed and %d were inconclusive. %s",
		words.Count(s.Trials, "trial"), s.Passed, s.Failed, s.Inconclusive, endings[s.Ended])
	fmt.Fprintln(&out, "Saved in", dir)
	_, err := io.WriteString(w, out.String())
	return err
}

func (c *Coverage) describe(list func(title string, items []string)) {
	var judged, unjudged, undrawn []string
	for _, i := range c.Ingredients {
		switch {
		case i.Judged > 0:
			judged = append(judged, fmt.Sprintf("%s %d", i.Name, i.Judged))
		case i.Drawn > 0:
			unjudged = append(unjudged, i.Name)
		default:
			undrawn = append(undrawn, i.Name)
		}
	}
	list("Conclusive trials with each ingredient", judged)
	list("Drawn, but never judged", unjudged)
	list("Never drawn", undrawn)
	list("Pairs of ingredients", []string{fmt.Sprintf("%d of %d, some of which exclude each other", c.Pairs, c.AllPairs)})
	list("Calls checked", []string{results.Count.Format(float64(c.Operations))})
	list("Requests", c.Requests.texts())
	list("Rounds of faults", c.Faults.texts())
	list("Cases of each property", c.Properties.texts())
}

func (c Counts) texts() (texts []string) {
	for _, count := range c {
		texts = append(texts, count.Name+" "+results.Count.Format(float64(count.Count)))
	}
	return texts
}
