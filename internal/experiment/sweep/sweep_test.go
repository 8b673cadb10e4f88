package sweep

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

func twoSizes() Plan {
	return Plan{Scenario: "storm", Axes: []Axis{{"size", []string{"1", "=2"}}}, Setups: []string{"a", "b"}, Seed: 10, Repeat: 2}
}

// carryOut opens and runs a sweep whose runs end in the given outcomes, and is
// interrupted during the last of them if cut. It names each run COMBINATION@SEED.
func carryOut(t *testing.T, dir string, plan Plan, given Given, cut bool, outcomes ...results.Outcome) (*sweep, string) {
	t.Helper()
	s, err := openSweep(dir, plan, given)
	testutil.Must(t, err)
	defer s.close()
	var made []string
	testutil.Must(t, s.run(func(combination int, seed uint64, dir string) (*results.Result, error) {
		outcome := outcomes[len(made)]
		made = append(made, fmt.Sprintf("%d@%d", combination, seed))
		verdict := results.Broken
		if outcome == results.Pass {
			verdict = results.Held
		}
		r := &results.Result{Version: 1, Seed: seed, Outcome: outcome, Reasons: []string{"why"}, Expectations: []results.Expectation{{
			Expectation: history.Expectation{Metric: "latency.p99", Max: new(1.0)}, Value: new(float64(len(made))), Verdict: verdict,
		}}}
		return r, r.Save(dir)
	}, func() bool { return cut && len(made) == len(outcomes) }))
	return s, strings.Join(made, " ")
}

const pass, fail, doubt = results.Pass, results.Fail, results.Inconclusive

func TestParseAxes(t *testing.T) {
	axes, err := ParseAxes([]string{`--etcd=embedded, /it's/etcd`, `x=[a, b],{c: "}, d"},'e,''f'`})
	testutil.Must(t, err)
	if got, want := fmt.Sprintf("%q", axes), `[{"etcd" ["embedded" "/it's/etcd"]} {"x" ["[a, b]" "{c: \"}, d\"}" "'e,''f'"]}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for texts, want := range map[string]string{
		"x": "not PATH=", "=1": "not PATH=", "x=1,": "empty value", "x=1,1": "1 twice", "x=[1,2": "partner", "x=1 x=2": "x twice",
	} {
		_, err := ParseAxes(strings.Fields(texts))
		testutil.WantError(t, err, want)
	}
}

func TestEachRoundHasEveryCombinationInANewOrder(t *testing.T) {
	for n := 2; n <= 6; n++ {
		var before []int
		for round := range slices.Chunk(schedule(n, 12), n) {
			var order []int
			for _, slot := range round {
				order = append(order, slot.Combination)
			}
			if slices.Equal(order, before) || len(slices.Compact(slices.Sorted(slices.Values(order)))) != n {
				t.Errorf("%v follows %v", order, before)
			}
			before = order
		}
	}
}

func TestPairs(t *testing.T) {
	axes := []Axis{{"a", []string{"1", "2"}}, {"b", []string{"2", "3"}}}
	for baseline, want := range map[string][]Pair{"1": {{0, 2}, {1, 3}}, "b=2": {{0, 1}, {2, 3}}} {
		if got, err := Pairs(axes, baseline); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, %v", baseline, got, err)
		}
	}
	for baseline, want := range map[string]string{"2": "both a and b", "4": "not among"} {
		_, err := Pairs(axes, baseline)
		testutil.WantError(t, err, want)
	}
}

func TestAnInterruptedSweepGoesOn(t *testing.T) {
	dir, plan := t.TempDir(), twoSizes()
	s, made := carryOut(t, dir, plan, Given{}, true, pass, fail, doubt)
	if made != "0@10 1@10 1@11" || s.outcome() != doubt {
		t.Errorf("it made %s, and ended in %s", made, s.outcome())
	}
	plan.Seed, plan.Repeat = 77, 1
	if s, made = carryOut(t, dir, plan, Given{}, false, fail, pass); made != "1@11 0@11" || s.outcome() != pass {
		t.Errorf("it went on with %s, and ended in %s", made, s.outcome())
	}
	plan.Repeat = 3
	if s, made = carryOut(t, dir, plan, Given{Repeat: true}, false, doubt, pass); made != "0@12 1@12" || s.outcome() != doubt {
		t.Errorf("it added %s, and ended in %s", made, s.outcome())
	}
}

func TestAViolationOutlastsAnInterruptAndALowerRepeat(t *testing.T) {
	dir, plan := t.TempDir(), twoSizes()
	carryOut(t, dir, plan, Given{}, true, pass, pass, results.Violation)
	plan.Repeat = 1
	if s, made := carryOut(t, dir, plan, Given{Repeat: true}, false, pass); made != "0@11" || s.outcome() != results.Violation {
		t.Errorf("it went on with %s, and ended in %s", made, s.outcome())
	}
}

// The directory in testdata is frozen. Its sweep was killed in the second run.
func TestAKilledSweepOfVersion1GoesOn(t *testing.T) {
	dir := t.TempDir()
	testutil.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	notes := filepath.Join(dir, "2-2", "notes.txt")
	testutil.Must(t, os.WriteFile(notes, nil, 0o600))
	if _, made := carryOut(t, dir, twoSizes(), Given{}, false, pass, pass, pass); made != "1@40 1@41 0@41" {
		t.Errorf("it went on with %s", made)
	}
	_, err := os.Stat(notes)
	testutil.Must(t, err)
}

func TestOpenRefuses(t *testing.T) {
	write := func(name, text string) func(*testing.T, string, *Plan) {
		return func(t *testing.T, dir string, _ *Plan) {
			testutil.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
	}
	for want, change := range map[string]func(*testing.T, string, *Plan){
		"its seed is 10":         func(_ *testing.T, _ string, p *Plan) { p.Seed++ },
		"--vary differs":         func(_ *testing.T, _ string, p *Plan) { p.Axes[0].Values[0] = "3" },
		"target differ":          func(_ *testing.T, _ string, p *Plan) { p.Setups[1] = "c" },
		"then at ./etcd":         func(_ *testing.T, _ string, p *Plan) { p.Binaries[0].SHA256 = "2" },
		"is not empty":           func(t *testing.T, dir string, _ *Plan) { testutil.Must(t, os.Remove(filepath.Join(dir, planFile))) },
		"damaged":                write(planFile, "{"),
		"a later etcdbench":      write(planFile, `{"version": 2}`),
		"to have that run made ": write("1-1/run-2/result.json", "{"),
		"another sweep is running": func(t *testing.T, dir string, p *Plan) {
			s, err := openSweep(dir, *p, Given{})
			testutil.Must(t, err)
			t.Cleanup(s.close)
		},
	} {
		t.Run(want, func(t *testing.T) {
			dir, plan := t.TempDir(), twoSizes()
			plan.Binaries = []Binary{{"./etcd", "1"}}
			carryOut(t, dir, plan, Given{}, false, pass, pass, pass, pass)
			change(t, dir, &plan)
			_, err := openSweep(dir, plan, Given{Seed: true})
			testutil.WantError(t, err, want)
		})
	}
}

func TestTable(t *testing.T) {
	s, _ := carryOut(t, t.TempDir(), twoSizes(), Given{}, false, pass, pass, doubt, fail)
	table := s.table([]Column{columnOf(history.Expectation{Metric: "latency.p99"}), columnOf(history.Expectation{Metric: "error-rate"})})
	var text strings.Builder
	testutil.Must(t, table.writeText(&text))
	testutil.Must(t, table.save())
	rows, err := os.ReadFile(filepath.Join(table.Dir, csvFile))
	testutil.Must(t, err)
	got := strings.Join(strings.Fields(text.String()), " ") + string(rows)
	for _, want := range []string{
		"1 1 pass, 1 fail 2.5s (1s..4s) * -", "=2 1 pass, 1 inconclusive 2s n=1 -", "run-2: inconclusive: why",
		"\n'=2,1,10,pass,false,2-2/run-1,2,,\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestColumns(t *testing.T) {
	s, err := scenarios.Load("storm-on-slow-disk")
	testutil.Must(t, err)
	for asked, want := range map[string]string{
		"":                                     "latency.p99 of heartbeats, latency.p99 of storm, error-rate",
		"storm:latency.p50 disk:wal-fsync.p99": "latency.p99 of heartbeats, latency.p50 of storm, wal-fsync.p99 during disk",
		"nonsense":                             "--column nonsense: there is no metric",
		"storm:wal-fsync.p99":                  "--column storm:wal-fsync.p99: the scenario has no",
	} {
		columns, err := columnsFor([]*scenarios.Scenario{s, s}, strings.Fields(asked))
		var titles []string
		for _, c := range columns {
			titles = append(titles, c.title())
		}
		if err != nil {
			testutil.WantError(t, err, want)
		} else if got := strings.Join(titles, ", "); got != want {
			t.Errorf("%q gives %s", asked, got)
		}
	}
}

func TestTheEventsClusterHasAnErrorRateOfItsOwn(t *testing.T) {
	s, err := scenarios.Load("storm-on-slow-disk", "cluster.events={}")
	testutil.Must(t, err)
	columns, err := columnsFor([]*scenarios.Scenario{s}, nil)
	testutil.Must(t, err)
	r := &results.Result{Metrics: results.Metrics{"error-rate": 0}, Events: &results.Result{Metrics: results.Metrics{"error-rate": 0.9}}}
	if value, _ := columns[len(columns)-1].read(r); value == nil || *value != 0.9 {
		t.Errorf("the last of %v is not the events' error rate", columns)
	}
}

func TestAColumnCoversBothClustersAndNoDefault(t *testing.T) {
	s, err := scenarios.Load("storm-on-slow-disk", "cluster.events={}")
	testutil.Must(t, err)
	s.Expect = []history.Expectation{{Metric: "alarms", Max: new(0.0), Default: true}}
	columns, err := columnsFor([]*scenarios.Scenario{s}, []string{"throughput"})
	testutil.Must(t, err)
	r := &results.Result{
		Metrics: results.Metrics{"throughput": 40}, Events: &results.Result{Metrics: results.Metrics{"throughput": 300}},
		Expectations: []results.Expectation{{
			Expectation: history.Expectation{Metric: "throughput", Cluster: "main"}, Value: new(40.0), Verdict: results.Broken,
		}},
	}
	if value, broke := columns[0].read(r); len(columns) != 1 || value == nil || *value != 340 || !broke {
		t.Errorf("the columns are %v, and the first has %v, %t", columns, value, broke)
	}
}

func TestTheTableNamesALimitOfOurOwn(t *testing.T) {
	s, _ := carryOut(t, t.TempDir(), twoSizes(), Given{}, false, pass, pass, pass, pass)
	s.finished[Slot{1, 0}].Findings = []results.Finding{{ID: "machine-overloaded"}}
	if notes := s.table(nil).notes(); !slices.Contains(notes, "The limit was not etcd in runs at size==2 (machine-overloaded).") {
		t.Error(notes)
	}
}

func TestABrokenExpectationIsDataAndAnUnjudgedRunIsAnError(t *testing.T) {
	s, _ := carryOut(t, t.TempDir(), twoSizes(), Given{}, false, pass, pass, doubt, fail)
	page := (&Answer{Table: s.table(nil)}).report()
	if page.Verdict() != "INCONCLUSIVE" || page.Cases[0].Outcome != results.Pass || page.Cases[1].Outcome != results.Inconclusive ||
		page.Headline != "2 of 4 runs passed. 1 run failed, at size=1. 1 run could not be judged." {
		t.Errorf("%s %s %+v", page.Verdict(), page.Headline, page.Cases)
	}
}

func TestThePageSaysWhatRanAndChartsNoColumnOfZeros(t *testing.T) {
	row := func(value, version string, p99 float64) Row {
		r := &results.Result{Description: "A storm.", Cluster: &results.Cluster{Version: version}}
		r.Cluster.Members = make([]results.Member, 3)
		cells := []Cell{{Samples: []float64{0}}, {Samples: []float64{p99}}}
		return Row{Values: Combination{value}, Runs: []Run{{result: r}}, Cells: cells}
	}
	a := &Answer{
		Table: Table{
			Axes: []Axis{{"etcd", []string{"a", "b"}}},
			Rows: []Row{row("a", "3.5.2", 0), row("b", "3.6.1", 0.1)},
			Columns: []Column{
				columnOf(history.Expectation{Metric: "alarms"}), columnOf(history.Expectation{Metric: "latency.p99"}),
			},
		},
		Comparisons: []baselineComparison{{Old: "etcd=a", New: "etcd=b"}},
	}
	const want = "[[etcd=a (the baseline) 3 members of etcd 3.5.2. A storm.] [etcd=b 3 members of etcd 3.6.1. A storm.]]"
	if got := fmt.Sprint(a.tested().Rows[1:]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if charts := a.curves().Charts; len(charts) != 1 || charts[0].Title != "latency.p99" {
		t.Errorf("the charts are %v", charts)
	}
}

func TestOnlyQuantitiesInOrderAreJoinedByALine(t *testing.T) {
	for values, joined := range map[string]bool{
		"1,3,5": true, "500ms,2s,1m": true, "1GiB,512MiB,4096": true, "10Mbit,1Gbps": true, "30/m,1,5/s": true,
		"0.5%,0.1,50%": true, "few,many": false, "true,false": false, "3.5.2,3.6.1": false, "5,1,3": false,
		"1s,5m,10s": false, "1m,5m,off": false, "1s,2MiB": false,
	} {
		table := Table{Axes: []Axis{{"setting", strings.Split(values, ",")}}}
		if table.curves().Unordered == joined {
			t.Errorf("a line joins %s: %t, want %t", values, !joined, joined)
		}
	}
}
