package shrink

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

// summaryFile is the summary's name in the directory, beside the scenario, the report and the
// result of a run that failed.
const summaryFile = "shrink.json"

const (
	reportFile    = "report.md"
	resultDir     = "result"
	formatVersion = 1
)

// Ending says why the search ended.
type Ending string

// The endings.
const (
	Done          Ending = "done"
	OutOfTime     Ending = "time"
	Interrupted   Ending = "interrupt"
	NotReproduced Ending = "not-reproduced"
)

// Summary is the content of shrink.json.
type Summary struct {
	// Version is the version of the format. New fields do not change it.
	Version int       `json:"version"`
	Tool    string    `json:"tool"`
	Etcd    hunt.Etcd `json:"etcd"`
	// From is the directory that was shrunk.
	From    string       `json:"from"`
	Symptom hunt.Symptom `json:"symptom"`
	// Match and Parallel are the flags on which the rates depend.
	Match    string  `json:"match,omitempty"`
	Parallel int     `json:"parallel"`
	Ended    Ending  `json:"ended"`
	Runs     int     `json:"runs"`
	Seconds  float64 `json:"seconds"`

	Original Shape `json:"original"`
	// Smallest is nil if the failure did not come back. Its rate comes from runs that had
	// no part in choosing it, and there are none after an early interrupt.
	Smallest *Shape `json:"smallest,omitempty"`
	// Scenario is the text of its file.
	Scenario string `json:"scenario,omitempty"`
	// Others has the signatures of what runs showed in place of the failure.
	Others []string `json:"others"`
	// Doubt is the last reason for which a run proved nothing.
	Doubt string `json:"doubt,omitempty"`

	dir string
}

// Shape is the size of a scenario, and how often it fails.
type Shape struct {
	Members   int     `json:"members"`
	Workloads int     `json:"workloads"`
	Faults    int     `json:"faults"`
	Seconds   float64 `json:"seconds"`
	Rate      Rate    `json:"rate"`
}

func shapeOf(d draft, rate Rate) Shape {
	s := d.scenario
	return Shape{s.Cluster.Members, len(s.Workloads), len(s.Faults), s.Duration.Seconds(), rate}
}

func (s Shape) String() string {
	verdict := "it failed in " + s.Rate.String()
	if s.Rate.Runs == 0 {
		verdict = "how often it fails was not measured"
	}
	return fmt.Sprintf("%s, %s, %s, %s; %s", words.Count(s.Members, "member"), words.Count(s.Workloads, "workload"),
		words.Count(s.Faults, "fault"), duration(s.Seconds, time.Millisecond), verdict)
}

func duration(seconds float64, unit time.Duration) string {
	return units.FormatDuration(time.Duration(seconds * float64(time.Second)).Round(unit))
}

func newSummary(plan Plan, original draft) *Summary {
	return &Summary{
		Version: formatVersion, Tool: plan.Tool, Etcd: plan.Etcd, From: plan.Failure.Dir, Symptom: plan.Failure.Symptom,
		Match: plan.Failure.match, Parallel: plan.Parallel, Original: shapeOf(original, Rate{}), Others: []string{}, dir: plan.Dir,
	}
}

// save completes the summary, and writes the directory.
func (s *search) save() (err error) {
	write := func(name string, text []byte) error { return os.WriteFile(filepath.Join(s.Dir, name), text, 0o666) }
	if best := s.best(); best.hit != nil {
		short := s.loader.withoutDefaults(best.draft)
		s.summary.Symptom = best.hit.symptom
		s.summary.Scenario = short.Emit(layout)
		err = errors.Join(
			write(resultdir.ScenarioFile, []byte(s.summary.Scenario)),
			write(reportFile, report(s.summary, best, short)),
			os.Rename(best.hit.dir, filepath.Join(s.Dir, resultDir)),
		)
	}
	text, unwritten := json.MarshalIndent(s.summary, "", "  ")
	return errors.Join(err, unwritten, write(summaryFile, append(text, '\n')))
}

// WriteText writes the summary for a terminal.
func (s *Summary) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	say := func(format string, args ...any) { fmt.Fprintln(out, words.Printable(fmt.Sprintf(format, args...))) }
	switch {
	case s.Smallest != nil:
		fmt.Fprintln(out, s.Scenario)
		say("Failure: %s: %s", s.Symptom.Label(), s.Symptom.Example)
		say("Before:  %v", s.Original)
		say("After:   %v", *s.Smallest)
	case s.Ended == NotReproduced:
		say("The failure did not come back in %s on etcd %s, so nothing was shrunk: %s",
			words.Count(s.Runs, "run"), s.Etcd.Release, s.Symptom.Signature)
		if n := s.Original.Rate.Inconclusive; n > 0 {
			say("%d of them proved nothing, the last because: %s", n, s.Doubt)
		}
		say("If it is rare, raise --tries; if it needs a busy or an idle machine, change --parallel.")
	default:
		say("The failure had not come back after %s, so nothing was shrunk.", words.Count(s.Runs, "run"))
	}
	if len(s.Others) > 0 {
		say("Other failures showed on the way; with --match, all that share a text count as one:")
		for _, other := range s.Others {
			say("  %s", other)
		}
	}
	say("It made %s in %s%s.", words.Count(s.Runs, "run"), duration(s.Seconds, time.Second),
		map[Ending]string{OutOfTime: ", and ran out of time; --for gives it more", Interrupted: ", and was interrupted"}[s.Ended])
	if s.Smallest != nil {
		say("The bug report is %s. To run the scenario:", filepath.Join(s.dir, reportFile))
		say("  etcdbench run %s%s", words.ShellQuote(filepath.Join(s.dir, resultdir.ScenarioFile)), s.Etcd.Flag())
	}
	return out.Flush()
}
