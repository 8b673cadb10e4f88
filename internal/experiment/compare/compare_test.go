package compare

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/results"
)

type side = []*results.Result

// runs returns n runs that differ by a percent each, as changed by edits.
func runs(n int, edits ...func(*results.Result)) side {
	var all side
	for i := range n {
		noise := 1 + float64(i)/100
		r := &results.Result{Scenario: "churn", Outcome: results.Pass, Metrics: results.Metrics{
			"latency.p50": 0.002 * noise, "latency.p99": 0.02 * noise, "error-rate": 0, "throughput": 200 * noise,
			"wal-fsync.mean": 0.001 * noise, "watch-lag.p99": 0.02 * noise, "cpu": noise,
		}}
		for _, edit := range edits {
			edit(r)
		}
		all = append(all, r)
	}
	return all
}

func times(metric string, factor float64) func(*results.Result) {
	return func(r *results.Result) { r.Metrics[metric] *= factor }
}

func set(metric string, value float64) func(*results.Result) {
	return func(r *results.Result) { r.Metrics[metric] = value }
}

func without(metric string) func(*results.Result) {
	return func(r *results.Result) { delete(r.Metrics, metric) }
}

func ended(outcome results.Outcome) func(*results.Result) {
	return func(r *results.Result) { r.Outcome, r.Reasons = outcome, []string{"a reason"} }
}

func named(name string) func(*results.Result) { return func(r *results.Result) { r.Scenario = name } }

func finding(f results.Finding) func(*results.Result) {
	return func(r *results.Result) { r.Findings = append(r.Findings, f) }
}

func expecting(verdict results.Verdict) func(*results.Result) {
	return func(r *results.Result) {
		limit := history.Expectation{Metric: "memory.max", Max: new(1e8)}
		r.Expectations = []results.Expectation{{Expectation: limit, Verdict: verdict, Summary: "memory is " + string(verdict)}}
	}
}

func p99s(milliseconds ...float64) side {
	all := runs(len(milliseconds))
	for i, r := range all {
		r.Metrics["latency.p99"] = milliseconds[i] / 1000
	}
	return all
}

func TestOutcomes(t *testing.T) {
	slower, shared, join := times("latency.p99", 2), runs(5), slices.Concat[side]
	workload := func(p99 float64) func(*results.Result) {
		return func(r *results.Result) {
			r.Workloads = []results.Workload{{Name: "rare", Metrics: results.Metrics{"latency.p99": p99}}}
		}
	}
	events := func(p99 float64) func(*results.Result) {
		return func(r *results.Result) { r.Events = runs(1, set("latency.p99", p99))[0] }
	}
	failover := func(seconds float64) func(*results.Result) {
		return func(r *results.Result) {
			r.Faults = []results.Fault{{Name: "kill", Metrics: results.Metrics{"failover": seconds}}}
		}
	}
	paused, slowDisk := set("latency.p99", 1.2), times("wal-fsync.mean", 10)
	held, broken := expecting(results.Held), expecting(results.Broken)
	busy := finding(results.Finding{ID: "machine-overloaded"})
	three := func() side { return join(runs(5), runs(5, named("b")), runs(5, named("c"))) }
	for _, c := range []struct {
		name          string
		before, after side
		metrics       []string
		want          results.Outcome
		says          string
	}{
		{"equal", runs(5), runs(5), nil, results.Pass, "PASS"},
		{"slower", runs(5), runs(5, slower), nil, results.Fail, "latency.p99 got worse, from 20.4ms to 40.8ms"},
		{"faster", runs(5, slower), runs(5), nil, results.Pass, "better"},
		{"a slower disk", runs(5), runs(5, times("wal-fsync.mean", 10)), nil, results.Fail, "wal-fsync.mean got worse"},
		{"less throughput", runs(5), runs(5, times("throughput", 0.5)), nil, results.Fail, "throughput got worse"},
		{"more throughput", runs(5), runs(5, times("throughput", 2)), nil, results.Pass, "better"},
		{"within the threshold", runs(5), runs(5, times("latency.p99", 1.08)), nil, results.Pass, "+8"},
		{"within the floor", runs(5, set("latency.p50", 0.0002)), runs(5, set("latency.p50", 0.0003)), nil, results.Pass, "+50%"},
		{"a stray error", runs(5), runs(5, set("error-rate", 1e-5)), nil, results.Pass, "+0.001pt"},
		{"errors from none", runs(5), runs(5, set("error-rate", 0.02)), nil, results.Fail, "from 0% to 2%"},
		{"not significant", runs(5), join(runs(3, slower), runs(2)), nil, results.Inconclusive, "looks worse, from 20.4ms to 40ms"},
		{"a wild old run", join(runs(4), runs(1, times("latency.p99", 9))), runs(5, slower), nil, results.Inconclusive, "more runs a side"},
		{"an overlap", p99s(10, 11, 12, 13, 14), p99s(12.5, 13.5, 15, 16, 17), nil, results.Inconclusive, "about 8 more runs a side"},
		{"the old runs' scatter", p99s(10, 15, 20, 30, 40), p99s(12, 22, 28, 35, 38), nil, results.Pass, "as the old runs do"},
		{"one paused run", runs(5), join(runs(4), runs(1, paused)), nil, results.Inconclusive, "in 1 of 5 new ones: 1.2s at worst"},
		{"one hiccup", runs(5), join(runs(4), runs(1, set("latency.p99", 0.3))), nil, results.Pass, "PASS"},
		{"two hiccups", runs(5), join(runs(3), runs(2, set("latency.p99", 0.3))), nil, results.Inconclusive, "in 2 of 5"},
		{"two paused runs", runs(5), join(runs(3), runs(2, paused)), nil, results.Inconclusive, "about 13 more runs a side"},
		{"as many more as it asked for", runs(18), join(runs(11), runs(7, paused)), nil, results.Fail, "in 7 of 18 new ones"},
		{"a stalled run", runs(5), join(runs(4), runs(1, set("throughput", 9))), nil, results.Inconclusive, "throughput lies far outside"},
		{"a paused run on each side", join(runs(4), runs(1, paused)), join(runs(4), runs(1, paused)), nil, results.Pass, "PASS"},
		{"a regression and a doubt", runs(5), join(runs(3, slowDisk), runs(2, slowDisk, paused)), nil, results.Fail, "far outside"},
		{"a regression with outliers", runs(5), join(runs(3, slower), runs(2, paused)), nil, results.Fail, "p99 got worse"},
		{"all break a limit", runs(5, held), runs(5, broken), nil, results.Fail, "5 of 5 new runs broke an expectation that held in 5 of 5"},
		{"a broken limit needs few runs", runs(2, held), runs(2, broken), nil, results.Fail, "memory is broken"},
		{"one breaks a limit", runs(5, held), join(runs(4, held), runs(1, broken)), nil, results.Inconclusive, "more runs a side"},
		{"one old run broke it too", join(runs(4, held), runs(1, broken)), runs(5, broken), nil, results.Fail, "held in 4 of 5"},
		{"a shaky limit", join(runs(4, held), runs(1, broken)), join(runs(3, held), runs(2, broken)), nil, results.Pass, "PASS"},
		{"a limit that never held", runs(5, broken), runs(5, broken), nil, results.Pass, "PASS"},
		{"a new limit", runs(5), runs(5, broken), nil, results.Inconclusive, "no old run was judged by"},
		{"a limit not judged", runs(5, held), runs(5, expecting(results.NotJudged)), nil, results.Inconclusive, "could not judge"},
		{"a skipped default", runs(5, held), runs(5, expecting(results.Skipped)), nil, results.Pass, "PASS"},
		{"a new metric", runs(5, without("wal-fsync.mean")), runs(5), nil, results.Inconclusive, "no old run has wal-fsync.mean"},
		{"a starved new side", runs(5), runs(5, slower, busy), nil, results.Inconclusive, "limit in 0 of 5 old and 5 of 5 new"},
		{"a starved old side", runs(5, slower, busy), runs(5), nil, results.Inconclusive, "limit in 5 of 5 old and 0 of 5 new"},
		{"a regression on a busy machine", runs(5, busy), runs(5, slower, busy), nil, results.Fail, "new runs the limit was not etcd"},
		{"a queue behind a slower etcd", runs(5), runs(5, slower, finding(results.Finding{ID: "self-queued"})), nil, results.Fail, "got worse"},
		{"only shown", runs(5), runs(5, times("cpu", 3)), nil, results.Pass, "worse\n"},
		{"chosen", runs(5), runs(5, times("cpu", 3)), []string{"cpu"}, results.Fail, "cpu got worse"},
		{"not chosen", runs(5), runs(5, slower), []string{"cpu"}, results.Pass, "latency.p99"},
		{"chosen but absent", runs(5), runs(5), []string{"cpu", "relists"}, results.Inconclusive, "no run has relists"},
		{"nothing gates", runs(5), runs(5), []string{"relists"}, results.Inconclusive, "none of the gating metrics"},
		{"no watches", runs(5, without("watch-lag.p99")), runs(5, without("watch-lag.p99")), nil, results.Pass, "PASS"},
		{"one workload", runs(5, workload(0.01)), runs(5, workload(1)), nil, results.Pass, "latency.p99 (workload rare)"},
		{"the events cluster", runs(5, events(0.01)), runs(5, events(1)), nil, results.Fail, "(events cluster) got worse"},
		{"a fault", runs(5, failover(1)), runs(5, failover(3)), []string{"failover"}, results.Fail, "failover (fault kill) got worse"},
		{"too few", runs(4), runs(4, slower), nil, results.Inconclusive, "5 a side are needed"},
		{"one against many", runs(200), runs(1, slower), nil, results.Inconclusive, "too few"},
		{"many", runs(60), runs(60, slower), nil, results.Fail, "<0.001"},
		{"none", nil, nil, nil, results.Inconclusive, "no runs"},
		{"a lost metric", runs(5), join(runs(5), runs(1, without("latency.p50"))), nil, results.Inconclusive, "1 of 6 new runs lack latency.p50"},
		{"on both sides", shared, shared, nil, results.Inconclusive, "on both sides"},
		{"the same runs", shared, shared, nil, results.Inconclusive, "are the same runs; give each side"},
		{"new within old", join(shared, runs(5)), shared, nil, results.Inconclusive, "every new run is among the old"},
		{"old within new", shared, join(shared, runs(5)), nil, results.Inconclusive, "every old run is among the new"},
		{"one on both", join(runs(5), shared[:1]), join(runs(5), shared[:1]), nil, results.Pass, "leaves out 1 run\n"},
		{"twice on one", runs(5), slices.Repeat(runs(1, slower), 5), nil, results.Inconclusive, "5 old and 1 new"},
		{"a new violation", runs(1), runs(1, ended(results.Violation)), nil, results.Violation, "had a violation: a reason"},
		{"an old violation", runs(5, ended(results.Violation)), runs(5), nil, results.Pass, "had a violation"},
		{"a new doubt", runs(5), join(runs(5), runs(1, ended(results.Inconclusive))), nil, results.Inconclusive, "is inconclusive: a reason"},
		{"an old doubt", join(runs(5), runs(1, ended(results.Inconclusive))), runs(5), nil, results.Pass, "5 old and 5 new"},
		{"a failed run", runs(5), runs(5, ended(results.Fail)), nil, results.Pass, "failed, and still counts"},
		{"another name", runs(5), runs(5, named("b")), nil, results.Pass, "scenario: churn -> b"},
		{"two scenarios", join(runs(5), runs(5, named("b"))), join(runs(5, named("b"), slower), runs(5)), nil, results.Fail, "b: latency.p99 got worse"},
		{"three scenarios", three(), three(), nil, results.Inconclusive, "6 a side are needed"},
		{"a lost scenario", join(runs(5), runs(5, named("b"))), runs(5), nil, results.Inconclusive, "b: 5 old and 0 new"},
		{"another tool", runs(5), runs(5, func(r *results.Result) { r.Tool = "v2\x1b" }), nil, results.Pass, "etcdbench: none -> v2 \n"},
		{"a closed loop", runs(5), runs(5, func(r *results.Result) {
			r.Workloads = []results.Workload{{Clients: 4}}
		}), nil, results.Pass, "closed loop"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := Defaults()
			if c.metrics != nil {
				o.Metrics = c.metrics
			}
			got := compareResults(c.before, c.after, o)
			var text strings.Builder
			if err := got.WriteText(&text); err != nil {
				t.Fatal(err)
			}
			if got.Outcome != c.want || !strings.Contains(text.String(), c.says) {
				t.Errorf("the outcome is %s, want %s and %q in:\n%s", got.Outcome, c.want, c.says, &text)
			}
			if !strings.HasPrefix(text.String(), report.Comparison.Verdict(c.want)+"  ") {
				t.Errorf("the text does not open with the verdict:\n%s", &text)
			}
			for _, test := range got.Cases("") {
				if Graver(got.Outcome, test.Outcome) != got.Outcome {
					t.Errorf("the outcome is %s, but JUnit has %+v", got.Outcome, test)
				}
			}
			if _, err := json.Marshal(got); err != nil {
				t.Error(err)
			}
		})
	}
}

// The noise is independent for each metric and far above the threshold and the
// floors, which is the worst case.
func TestAMetricThatSomeNewRunsLack(t *testing.T) {
	const says = "missing in some new runs"
	for _, c := range []struct {
		name, metric string
		value        float64
		shown        bool
	}{
		{"never raised", "findings", 0, false},
		{"raised in the others", "findings", 1, true},
		{"gating", "error-rate", 0, true},
	} {
		after := slices.Concat(runs(4, set(c.metric, c.value)), runs(1, without(c.metric)))
		var text strings.Builder
		if err := compareResults(runs(5, set(c.metric, 0)), after, Defaults()).WriteDetails(&text); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(text.String(), says) != c.shown {
			t.Errorf("%s: want %q to be shown: %t\n%s", c.name, says, c.shown, &text)
		}
	}
}

func TestFalseAlarmsStayWithinAlpha(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	noisy := func(r *results.Result) {
		for _, metric := range Defaults().Metrics {
			r.Metrics[metric] = 100 * math.Exp(random.NormFloat64())
		}
	}
	const trials = 2000
	alarms := 0
	for range trials {
		if compareResults(runs(5, noisy), runs(5, noisy), Defaults()).Outcome == results.Fail {
			alarms++
		}
	}
	t.Logf("%d false alarms in %d", alarms, trials)
	// The exact rate is 4.7%, and 6% is three standard errors above it.
	if alarms == 0 || alarms > trials*6/100 {
		t.Errorf("%d of %d comparisons cried wolf", alarms, trials)
	}
}

func TestARunsTwoClustersCountAgainstOne(t *testing.T) {
	// split moves most of the load to a second cluster, which serves the given share of it.
	split := func(served float64) func(*results.Result) {
		return func(r *results.Result) {
			r.Combined = maps.Clone(r.Metrics)
			r.Combined["throughput"] *= 0.1 + 0.9*served
			r.Metrics["throughput"] *= 0.1
			r.Events = &results.Result{Metrics: results.Metrics{"throughput": 180 * served}}
		}
	}
	brokenOnEvents := func(r *results.Result) {
		expecting(results.Broken)(r)
		r.Expectations[0].Cluster = "events"
	}
	for name, c := range map[string]struct {
		before, after side
		want          results.Outcome
	}{
		"as good":         {runs(5), runs(5, split(1)), results.Pass},
		"and back":        {runs(5, split(1)), runs(5), results.Pass},
		"events are lost": {runs(5), runs(5, split(0.5)), results.Fail},
		"a broken limit":  {runs(5, expecting(results.Held)), runs(5, split(1), brokenOnEvents), results.Fail},
		"no latency of both": {
			runs(5), runs(5, split(1), func(r *results.Result) { r.Combined = nil }), results.Inconclusive,
		},
	} {
		if got := compareResults(c.before, c.after, Defaults()); got.Outcome != c.want {
			t.Errorf("%s: %s, want %s: %q", name, got.Outcome, c.want, got.Reasons)
		}
	}
}

func TestScenariosDifferButForTheSeed(t *testing.T) {
	saved := func(text string) Run {
		settings, err := parseSettings([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return Run{Result: runs(1)[0], Settings: settings}
	}
	got := differences(
		[]Run{saved("seed: 1\nworkloads: [{name: pods, rate: 5/s}]"), {Result: runs(1)[0]}},
		[]Run{saved("seed: 2\nexpect: [{metric: alarms, max: 0, default: true}]\nworkloads: [{name: pods, rate: 9/s}]"), saved("seed: 3\nwarmup: 1s\nworkloads: [{name: pods, rate: 9/s}]")})
	want := []Difference{
		{"workloads.pods.rate", []string{"5/s"}, []string{"9/s"}},
		{"warmup", []string{"none"}, []string{"1s", "none"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheAPIIsPartOfTheSetUp(t *testing.T) {
	viaAPI := func(r *results.Result) {
		r.ControlPlane = &results.ControlPlane{Version: "v1.34.3", Servers: make([]history.APIServer, 2)}
		r.Workloads = []results.Workload{{Name: "pods", Via: history.ViaAPI}, {Name: "pods", Via: history.ViaAPI, Cluster: "events"}}
	}
	o := Defaults()
	o.Metrics = []string{"api.unavailable"}
	c := compareResults(runs(5, set("api.unavailable", 1)), runs(5, set("api.unavailable", 3), viaAPI), o)
	want := []Difference{
		{"via the API", []string{"none"}, []string{"pods"}},
		{"kube-apiserver", []string{"none"}, []string{"v1.34.3"}},
		{"API servers", []string{"none"}, []string{"2"}},
	}
	if diff := cmp.Diff(want, c.Scenarios[0].Differences); diff != "" || c.Outcome != results.Fail {
		t.Error(c.Outcome, diff)
	}
}

func TestADeathOnTheNewSideAloneIsARegression(t *testing.T) {
	died := func(r *results.Result) {
		r.Outcome = results.Fail
		r.ReasonDetails = []results.Reason{{Code: results.ReasonDeath}}
	}
	if c := compareResults(runs(5), slices.Concat(runs(4), runs(1, died)), Defaults()); c.Outcome != results.Fail {
		t.Error(c.Outcome, c.Reasons)
	}
	if c := compareResults(runs(5, died), runs(5, died), Defaults()); c.Outcome != results.Pass {
		t.Error(c.Outcome, c.Reasons)
	}
}

func inconclusiveBy(codes ...results.ReasonCode) func(*results.Result) {
	return func(r *results.Result) {
		ended(results.Inconclusive)(r)
		for _, code := range codes {
			r.ReasonDetails = append(r.ReasonDetails, results.Reason{Code: code})
		}
	}
}

func TestRunsThatTookTheirCourseCountAndNoRunsAreAskedForInVain(t *testing.T) {
	held, broken := expecting(results.Held), expecting(results.Broken)
	dead := inconclusiveBy(results.ReasonNoSuccess)
	aborted := inconclusiveBy(results.ReasonNoSuccess, results.ReasonAborted)
	unjudged, unchecked := inconclusiveBy(results.ReasonNotJudged), inconclusiveBy(results.ReasonUnchecked)
	slower := times("latency.p99", 2)
	for name, c := range map[string]struct {
		before, after side
		want          results.Outcome
	}{
		"nothing succeeds":              {runs(2, held), runs(2, dead, broken), results.Fail},
		"with no limit":                 {runs(5), runs(5, dead, set("error-rate", 1)), results.Fail},
		"nothing ever succeeded":        {runs(5, dead, broken), runs(5, dead, broken), results.Inconclusive},
		"slower, with a limit unjudged": {runs(5, unjudged), runs(5, unjudged, slower), results.Fail},
		"slower, and unchecked":         {runs(5), runs(5, unchecked, slower), results.Fail},
		"few, with a limit unjudged":    {runs(2, unjudged), runs(2, unjudged), results.Inconclusive},
		"the new are aborted":           {runs(5, held), runs(5, aborted, broken), results.Inconclusive},
		"the old are aborted":           {runs(5, aborted), runs(5), results.Inconclusive},
		"few, and a metric is lost":     {runs(2), runs(2, without("latency.p50")), results.Inconclusive},
	} {
		got := compareResults(c.before, c.after, Defaults())
		text := strings.Join(got.Reasons, "; ")
		advises := got.Outcome == results.Inconclusive && strings.Contains(text, "would settle")
		if got.Outcome != c.want || got.MoreRuns != 0 || advises {
			t.Errorf("%s: %s with %d more runs, want %s with none: %s", name, got.Outcome, got.MoreRuns, c.want, text)
		}
	}
}

func TestAStarvedNewSideBreaksNoExpectationOnTime(t *testing.T) {
	busy := finding(results.Finding{ID: "machine-overloaded"})
	on := func(metric string) (held, broken func(*results.Result)) {
		with := func(verdict results.Verdict) func(*results.Result) {
			return func(r *results.Result) {
				expecting(verdict)(r)
				r.Expectations[0].Metric = metric
			}
		}
		return with(results.Held), with(results.Broken)
	}
	quick, slow := on("latency.max")
	silent, alarmed := on("alarms")
	few, many := on("throughput")
	for name, c := range map[string]struct {
		before, after side
		want          results.Outcome
	}{
		"five a side":            {runs(5, quick), runs(5, slow, busy), results.Inconclusive},
		"two a side":             {runs(2, quick), runs(2, slow, busy), results.Inconclusive},
		"only the starved broke": {runs(5, quick), append(runs(3, slow, busy), runs(2, quick)...), results.Inconclusive},
		"the others broke too":   {runs(5, quick), slices.Concat(runs(3, slow, busy), runs(2, slow)), results.Fail},
		"both sides starved":     {runs(5, quick, busy), runs(5, slow, busy), results.Fail},
		"an alarm":               {runs(5, silent), runs(5, alarmed, busy), results.Fail},
		"too much gets done":     {runs(5, few), runs(5, many, busy), results.Fail},
	} {
		if got := compareResults(c.before, c.after, Defaults()); got.Outcome != c.want {
			t.Errorf("%s: %s, want %s: %q", name, got.Outcome, c.want, got.Reasons)
		}
	}
}

func compareResults(before, after []*results.Result, o Options) Comparison {
	wrap := func(side []*results.Result) (runs []Run) {
		for _, r := range side {
			runs = append(runs, Run{Result: r})
		}
		return runs
	}
	return Compare(wrap(before), wrap(after), o)
}
