package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

func TestSectionsComeInOrder(t *testing.T) {
	rest := pageOf(t, everything(t, ""))
	for _, part := range []string{
		"a read was stale", "What was tested", "What came out", "slow-disk", "2030-01-02 03:04:05 to 2030-01-02 03:04:45 UTC",
		"kill of m0 on the events cluster, 3 times", "<b>Latency</b>", "Operations a second", "Errors a second",
		"Latency through the API", "/readyz of a0", "Who led", "WAL fsync", "Backend commit",
		"Peer round trip", "of the quota of 1GiB", "Latency by percentile", "w2 (pod-churn)", "<h2>API", "504 Timeout",
		"<h2>Faults", "it ended", "What was checked",
		`href="counterexample.html"`, "from 1.5000s, no answer, call 7", "get of a key", "mind", "It levels off.",
		"The events cluster", "WAL fsync", "etcdbench run scenario.yaml --kube-apiserver",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order", part)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	for name, page := range map[string]string{
		"report": pageOf(t, everything(t, hostile)), "curves": pageOfCurves(t, someCurves(hostile)),
		"report on kind": pageOf(t, plan{seconds: 3, workloads: 1, members: 1, suffix: hostile, controllers: true}.result(t)),
	} {
		if strings.Contains(page, "<script>alert") || strings.Contains(page, "<!--") || strings.Contains(page, "<img") || strings.Contains(page, "ZgotmplZ") {
			t.Errorf("the %s took text for markup", name)
		}
		if !strings.Contains(html.UnescapeString(page), hostile) {
			t.Errorf("the %s lost the text", name)
		}
	}
}

func TestTheLargestRunFitsInTwoMegabytes(t *testing.T) {
	if testing.Short() {
		t.Skip("it evaluates a long history")
	}
	// Every line changes at each step, the tables are full, and there are two clusters.
	// A longer run has no more steps.
	r := plan{seconds: finestSteps, workloads: 12, members: 12, rounds: 600}.result(t)
	for i := range 500 {
		w, f := r.Workloads[0], r.Faults[0]
		w.Name = fmt.Sprintf("%063d", i)
		w.Kinds = slices.Repeat(w.Kinds, 20)
		f.Name = w.Name
		r.Workloads, r.Faults = append(r.Workloads, w), append(r.Faults, f)
		r.Expectations = append(r.Expectations, r.Expectations[0])
	}
	r.Events = new(*r)
	page := pageOf(t, r)
	t.Logf("%d bytes", len(page))
	if len(page) >= 2e6 || !strings.Contains(page, "result.json has 413 more rows") {
		t.Error("the report is too large, or does not say what it left out")
	}
}

func TestAPageGetsAsManyStepsAsFit(t *testing.T) {
	var page strings.Builder
	testutil.Must(t, writeFitted(&page, "head", func(steps int) string { return strings.Repeat("x", 1200*steps) }))
	if size := page.Len(); size >= 2e6 || size < 1e6 {
		t.Errorf("it has %d bytes", size)
	}
}

func TestThePageHasUPlotsLicence(t *testing.T) {
	if page := pageOf(t, &results.Result{}); !strings.Contains(page, uPlotLicence) || !strings.Contains(page, "Leon Sorokin") {
		t.Error("it is missing")
	}
}

func TestVerdictHasTheTerminalsWords(t *testing.T) {
	for _, outcome := range []results.Outcome{results.Pass, results.Fail, results.Inconclusive, results.Violation} {
		for n := range 8 {
			r := &results.Result{Outcome: outcome, Expectations: make([]results.Expectation, n/2)}
			r.Consistency.Excused = make([]checker.Violation, n%2)
			var summary strings.Builder
			if err := render.Summary(&summary, r, render.Options{}); err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(strings.Join(strings.Fields(summary.String()), " "), render.Headline(r)) {
				t.Errorf("the report says %q, and the terminal:\n%s", render.Headline(r), &summary)
			}
			if page := pageOf(t, r); !strings.Contains(html.UnescapeString(page), render.Headline(r)) || !strings.Contains(page, "before anything was measured") {
				t.Errorf("the page of a run with no load lacks its verdict:\n%s", page)
			}
		}
	}
}

func TestThinningKeepsTheWorstSecond(t *testing.T) {
	r := &results.Result{Window: &results.Window{End: 8000}, Metrics: results.Metrics{}}
	for i := range 8000 {
		r.Series = append(r.Series, results.Second{
			Start: float64(i), Length: 1, Offered: 100, Achieved: 100, Latency: &results.Quantiles{P50: 0.001, P90: 0.001, P99: 0.001, Max: 0.001},
		})
	}
	r.Series[1002].Latency.Max = 10
	r.Series[2002] = results.Second{Start: 2002, Length: 1, Offered: 100, Errors: 100}
	for i := 4000; i < 4100; i++ {
		r.Series[i].Latency = nil
	}
	charts := newTimeAxis(0, 8000, time.Time{}, 800).loadCharts(r)
	wantJSON(t, "the slowest operation, and the gap", charts[0].Plot.Time.Lines[0],
		"[100,0.001,1,10,299,0.001,10,null,390,0.001]")
	wantJSON(t, "the second that failed", charts[0].Plot.Time.Failed, "[200,null,1,0,599,null]")
	wantJSON(t, "achieved", charts[1].Plot.Time.Lines[1], "[200,100,1,0,599,100]")
	wantJSON(t, "errors", charts[2].Plot.Time.Lines[0], "[200,0,1,100,599,0]")
}

func wantJSON[T any](t *testing.T, what string, value T, want string) {
	t.Helper()
	if got, err := json.Marshal(value); err != nil || string(got) != want {
		t.Errorf("%s: got %s (%v), want %s", what, got, err, want)
	}
}

func TestOnlyConfirmedRoundsOfPassingFaultsAreShaded(t *testing.T) {
	axis := newTimeAxis(10, 20, time.Time{}, 10)
	lanes := axis.mark("Faults", faultEpisodes([]results.Fault{
		{Name: "slow", Rounds: []results.Round{{Start: 0, End: 30, Confirmed: true}}},
		{Name: "kill", Rounds: []results.Round{
			{Start: 1, End: 2, Confirmed: true}, {Start: 11, End: 12}, {Start: 14, End: 16, Confirmed: true},
		}},
		{Name: "lag", Rounds: []results.Round{{Start: 15, End: 18, Confirmed: true}}},
	})).Plot.Time.Lanes
	wantJSON(t, "the shade", axis.shade, "[4,null,1,1,1,2,2,1,2,null]")
	wantJSON(t, "the names", axis.flags, `[{"start":14,"end":16,"text":"kill"},{"start":15,"end":18,"text":"lag"}]`)
	wantJSON(t, "the lane of the fault that lasts", lanes[0].States, "[10,1]")
	wantJSON(t, "the lane of the kill", lanes[1].States, "[1,null,1,0,2,null,2,2,4,null]")
}

func TestAMomentDownShowsInALongRunAmongManyMembers(t *testing.T) {
	members := slices.Repeat([]results.MemberTrace{{Following: []results.Reading{{End: 86400}}}}, mostLanes+5)
	members[mostLanes+2].Down = []results.Reading{{Start: 1000, End: 1000.1}}
	lanes := newTimeAxis(0, 86400, time.Time{}, 1440).roles(members).Plot.Time.Lanes
	wantJSON(t, "the last lane", lanes[mostLanes-1:], `[{"name":"worst of 6 others","states":[16,0,1,3,1423,0]}]`)
}

func TestAClosedLoopIsSaidBesideLatency(t *testing.T) {
	r := plan{seconds: 5, workloads: 1, members: 1}.result(t)
	for clients, want := range []int{0, 2} {
		r.Workloads[0].Clients = clients
		if got := strings.Count(pageOf(t, r), "its latency hides stalls"); got != want {
			t.Errorf("with %d clients, %d charts warn, want %d", clients, got, want)
		}
	}
}

func TestControllersHaveASectionOfBoundedLength(t *testing.T) {
	p := plan{seconds: 2 * mostComponentLines, workloads: 1, members: 1}
	if strings.Contains(pageOf(t, p.result(t)), "Controllers and nodes") {
		t.Error("a run without controllers tells of them")
	}
	p.controllers = true
	page := pageOf(t, p.result(t))
	for _, part := range []string{"Controllers and nodes", "At 1s, kube-scheduler on n exited: no lock", "The rest are in result.json."} {
		if !strings.Contains(page, part) {
			t.Errorf("%q is missing", part)
		}
	}
	if lines := strings.Count(page, "no lock"); lines != mostComponentLines {
		t.Errorf("it lists %d changes", lines)
	}
}

func TestTheCommandHasTheTargetsFlags(t *testing.T) {
	for target, want := range map[string]string{"embedded": "", "binary": " --etcd PATH", "external": " --endpoints URL,...", "kind": " --kind NAME_OR_FILE"} {
		got, _ := rerun(&results.Result{Cluster: &results.Cluster{Target: target}, Faults: []results.Fault{{Type: "external"}}})
		if want = "etcdbench run scenario.yaml" + want + " --allow-exec"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryColumnIsAMetric(t *testing.T) {
	for _, c := range slices.Concat(loadColumns, memberColumns, faultColumns, apiColumns, componentColumns, headlines) {
		if !slices.ContainsFunc(results.Catalog(), func(m results.Metric) bool { return m.Name == c.metric }) {
			t.Errorf("the catalog has no %s", c.metric)
		}
	}
}

func TestCurvesKeepEachRunAndTheGaps(t *testing.T) {
	c := someCurves("")
	c.Charts[0].Lines[0].Runs[2] = []float64{math.NaN()}
	wantJSON(t, "the runs", c.chart(c.Charts[0]).Plot.Steps.Runs, "[[[1,2,4],[1,3],[],[4]]]")
	if page := pageOfCurves(t, c); !strings.Contains(page, "No run measured this.") || !strings.Contains(page, "<td>2s</td>") {
		t.Errorf("the page lacks the empty chart or the table:\n%s", page)
	}
}

func TestTheVerdictsCardNeedsNoOtherSection(t *testing.T) {
	r := plan{seconds: 5, workloads: 1, members: 1}.result(t)
	r.Notices = []results.Notice{{ID: "shared-device", Summary: "They share a disk."}}
	r.Findings = []results.Finding{{ID: "slow-disk", Summary: "A disk is slow."}}
	r.Projection = &results.Projection{Summary: "It will be full.", QuotaIn: new(60.0)}
	r.Consistency.Restores = []checker.RestoreReport{{WritesLost: 199}}
	r.Consistency.Properties = []checker.PropertyReport{{Property: checker.Quorum, Verdict: checker.Skipped}}
	card, _, _ := strings.Cut(pageOf(t, r), "What was tested")
	for _, part := range []string{"They share a disk.", "A disk is slow.", "It will be full.", "RPO", "split brain"} {
		if !strings.Contains(card, part) {
			t.Errorf("%q is missing", part)
		}
	}
	if strings.Contains(card, "shared-device") {
		t.Error("it has a notice's ID, which tells a reader nothing")
	}
}

func TestNoPageHasACommandsOutput(t *testing.T) {
	const failure = "the start command failed: exit status 7: token=hunter2"
	r := plan{seconds: 5, workloads: 1, members: 1}.result(t)
	r.Reasons = []string{failure}
	r.Faults = []results.Fault{{Name: "mine", Rounds: []results.Round{{Failure: failure}}}}
	answer := Answer{Headline: failure, Caveats: []string{failure}, Sections: []Section{
		{Rows: [][]string{{"Run", "Why"}, {"1", failure}}, Paragraphs: []string{failure}},
	}}
	var page, markdown, junit strings.Builder
	testutil.Must(t, errors.Join(answer.Write(&page), answer.WriteMarkdown(&markdown), answer.writeJUnit(&junit)))
	for i, text := range []string{pageOf(t, r), page.String(), markdown.String(), junit.String()} {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "exit status 7") {
			t.Errorf("file %d has the output, or lacks the status", i)
		}
	}
}
