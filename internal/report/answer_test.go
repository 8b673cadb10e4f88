package report

import (
	"encoding/xml"
	"errors"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

func savedFile(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	testutil.Must(t, err)
	return string(text)
}

func savedRun(t *testing.T) SavedRun {
	t.Helper()
	run := SavedRun{plan{seconds: 3, workloads: 2, members: 1}.result(t), t.TempDir()}
	testutil.Must(t, run.Result.Save(run.Dir))
	return run
}

func TestAnAnswersJUnitAgreesWithItsOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		outcome results.Outcome
		err     error
		page    string
		want    string
	}{
		"pass":            {results.Pass, nil, "a.html", `failures="0" errors="0"`},
		"fail":            {results.Fail, nil, "a.html", `failures="1" errors="0"`},
		"inconclusive":    {results.Inconclusive, nil, "a.html", `failures="0" errors="1"`},
		"no outcome":      {"", nil, "a.html", `failures="0" errors="1"`},
		"cut short":       {results.Pass, errors.New("full"), "a.html", `failures="0" errors="1"`},
		"a cut violation": {results.Violation, errors.New("full"), "a.html", `failures="1" errors="0"`},
		"an unsaved page": {results.Pass, nil, "missing/a.html", `failures="0" errors="1"`},
	} {
		dir, a := t.TempDir(), Answer{Outcome: c.outcome}
		a.CutShort(c.err)
		if err := a.Save(dir, c.page); (err == nil) != (c.page == "a.html") {
			t.Errorf("%s: %v", name, err)
		}
		if got := savedFile(t, dir, "junit.xml"); !strings.Contains(got, c.want) {
			t.Errorf("%s gives:\n%s", name, got)
		}
	}
}

func TestAUsersTextStaysTextInAnAnswer(t *testing.T) {
	const text = "</script><img src=x> | [a](b) ]]>\n# \x1b"
	dir, a := t.TempDir(), Answer{
		Title: text, Outcome: results.Fail, Headline: text, Caveats: []string{text},
		Cases: []render.Case{{Class: text, Name: text, Message: text}},
		Sections: []Section{
			LatencySection(text, []Side{{text, []SavedRun{savedRun(t)}}}),
			{Rows: [][]string{{text}, {text}}, Paragraphs: []string{text}, Curves: someCurves(text)},
		},
	}
	testutil.Must(t, a.Save(dir, "a.html"))
	if page := savedFile(t, dir, "a.html"); strings.Contains(page, "<img") || !strings.Contains(html.UnescapeString(page), text) {
		t.Error("the page took text for markup, or lost it")
	}
	summary := savedFile(t, dir, "summary.md")
	for _, markup := range []string{"><img", "> |", "[a]", "\n# ", "\x1b"} {
		if strings.Contains(summary, markup) {
			t.Errorf("the summary has %q:\n%s", markup, summary)
		}
	}
	testutil.Must(t, xml.Unmarshal([]byte(savedFile(t, dir, "junit.xml")), new(struct{})))
}

func TestCurvesPoolRunsAndSayWhatTheyLeaveOut(t *testing.T) {
	whole, refused, cut, lost := savedRun(t), savedRun(t), savedRun(t), savedRun(t)
	refused.Result.Series[0].Offered += 1e6
	refused.Result.Series[0].Errors += 1e6
	head, _, _ := strings.Cut(savedFile(t, cut.Dir, "latency.hlog"), "Tag=")
	testutil.Must(t, os.WriteFile(filepath.Join(cut.Dir, "latency.hlog"), []byte(head), 0o666))
	testutil.Must(t, os.Remove(filepath.Join(lost.Dir, "latency.hlog")))

	s := LatencySection("", []Side{
		{"one", []SavedRun{whole}}, {"two", []SavedRun{whole, whole}}, {"refused", []SavedRun{refused}},
		{"cut", []SavedRun{whole, cut}}, {"lost", []SavedRun{lost, whole}},
	})
	own := whole.Result.Trace().Latency
	slowest := own[len(own)-1]
	for i, runs := range []float64{1, 2} {
		curve := s.percentiles[i].curve
		if last := curve[len(curve)-1]; last.OneIn != runs*slowest.OneIn || last.Latency < slowest.Latency || last.Latency > 1.01*slowest.Latency {
			t.Errorf("%v runs end at %v, and the run's own curve at %v", runs, last, slowest)
		}
	}
	if s.percentiles[3].curve != nil || s.percentiles[4].curve != nil || !strings.Contains(s.percentiles[2].name, "% errors)") {
		t.Errorf("the lines are %v", s.percentiles[2:])
	}
	for _, want := range []string{"looks better than the service was", "cut has no curve", "lost has no curve"} {
		if !strings.Contains(strings.Join(s.Paragraphs, "\n"), want) {
			t.Errorf("%q is not in %q", want, s.Paragraphs)
		}
	}
}

func TestTheWordAndItsColourFollowTheOutcome(t *testing.T) {
	full := errors.New("full")
	for _, c := range []struct {
		question   Question
		outcome    results.Outcome
		err        error
		word, tone string
	}{
		{Comparison, results.Pass, nil, "PASS", "pass"},
		{Comparison, results.Fail, nil, "REGRESSION", "fail"},
		{Comparison, results.Fail, full, "INCONCLUSIVE", "inconclusive"},
		{Survey, results.Pass, nil, "COMPLETE", "complete"},
		{Survey, results.Pass, full, "INCONCLUSIVE", "inconclusive"},
		{Survey, results.Fail, nil, "FAIL", "fail"},
		{Survey, results.Violation, full, "VIOLATION", "violation"},
		{Sizing, results.Pass, nil, "", "pass"},
		{Sizing, results.Inconclusive, nil, "INCONCLUSIVE", "inconclusive"},
	} {
		a := Answer{Question: c.question, Outcome: c.outcome}
		a.CutShort(c.err)
		var page strings.Builder
		testutil.Must(t, a.Write(&page))
		want := `verdict ` + c.tone + `">` + "\n<p>"
		if c.word != "" {
			want += `<span class="word">` + c.word + "</span> "
		}
		if !strings.Contains(page.String(), want+"<b>") {
			t.Errorf("%+v has the word %q and the style %q", c, a.Verdict(), a.Tone())
		}
	}
}
