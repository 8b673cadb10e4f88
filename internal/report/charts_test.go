package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

func TestPagesInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(tab){
		"hover and zoom": hoverAndZoom,
		"touch":          tapAndSwipe,
		"other axes":     hoverOtherAxes,
		"hostile text":   hostileTextOnANarrowScreen,
		"scripts off":    scriptsOff,
	} {
		t.Run(name, func(t *testing.T) { test(newTab(browser, t)) })
	}
}

// knownRun lasts 40s. In second n its p50 is n+1 ms, but second 30 has no latency. m1 leads
// from 10s to 20s, and the fault is active at 14.5s.
func knownRun(t *testing.T) string {
	t.Helper()
	r := plan{seconds: 40, workloads: 1, members: 3, rounds: 3}.result(t)
	for n := range r.Series {
		r.Series[n] = results.Second{
			Start: float64(n), Length: 1, Offered: 12345, Achieved: int64(100 * n),
			Latency: &results.Quantiles{P50: float64(n+1) / 1000, P90: 0.1, P99: 0.25, Max: 1.5},
		}
	}
	r.Series[30].Latency = nil
	return pageOf(t, r)
}

func hoverAndZoom(t tab) {
	t.open(knownRun(t.T), 1000)
	t.hover("Latency", 14.5/40)
	t.wantValues("Latency", "max=1.5s p99=250ms p90=100ms p50=15ms")
	t.wantValues("Operations", "offered=12,345 achieved=1,400")
	t.wantValues("Faults", "kill of m0, 3 times=active")
	t.wantValues("Who led", "m0=follower m1=leader m2=follower")
	t.wantValues("Latency by percentile", "")
	if bar := t.bar(); !strings.HasPrefix(bar, "14.") || !strings.HasSuffix(bar, "03:04:19 UTC") {
		t.Errorf("the bar says %q", bar)
	}
	t.hover("Who led", 30.5/40)
	t.wantValues("Latency", "max=– p99=– p90=– p50=–")
	t.wantValues("Faults", "kill of m0, 3 times=not active")

	whole := t.picture("Database")
	t.drag("Operations", 0.75, 0.5)
	if bar := t.bar(); !strings.Contains(bar, "Zoomed to 20s – 30s") || t.picture("Database") == whole {
		t.Errorf("after a drag, the bar says %q, or another chart is as it was", bar)
	}
	t.hover("Who led", 0.25)
	t.wantValues("Latency", "max=1.5s p99=250ms p90=100ms p50=23ms")
	t.wantValues("Who led", "m0=follower m1=follower m2=leader")

	reset := t.find(`document.querySelector(".bar button")`, 0.5)
	t.do(chromedp.MouseClickXY(reset.X, reset.Y))
	if bar := t.bar(); strings.Contains(bar, "oom") || t.picture("Database") != whole {
		t.Errorf("after the reset, the bar says %q, or the chart is not as at first", bar)
	}
	t.hover("Latency", 0.26)
	t.wantValues("Operations", "offered=12,345 achieved=1,000")
}

func tapAndSwipe(t tab) {
	t.open(knownRun(t.T), 375, chromedp.EmulateTouch)
	t.touch(t.inChart("Latency", 14.5/40))
	t.wantValues("Operations", "offered=12,345 achieved=1,400")
	t.touch(t.inChart("Latency", 0.5), t.inChart("Latency", 0.6), t.inChart("Latency", 0.75))
	t.touch(t.inChart("Operations", 0.25))
	t.wantValues("Operations", "offered=12,345 achieved=2,200")
}

func pageOfCharts(t *testing.T, charts ...chart) string {
	t.Helper()
	var page strings.Builder
	testutil.Must(t, templates().ExecuteTemplate(&page, "head", "charts"))
	for _, c := range charts {
		testutil.Must(t, templates().ExecuteTemplate(&page, "chart", c))
	}
	testutil.Must(t, templates().ExecuteTemplate(&page, "foot", nil))
	return page.String()
}

func hoverOtherAxes(t tab) {
	short := []results.Percentile{{OneIn: 1, Latency: 0.001}, {OneIn: 10, Latency: 0.002}}
	long := []results.Percentile{{OneIn: 1, Latency: 0.003}, {OneIn: 10, Latency: 0.004}, {OneIn: 100, Latency: 2}}
	charts := []chart{
		percentileChart("Tail", "", percentileLine{name: "old", curve: short}, percentileLine{name: hostile, curve: long}),
		stepChart("Knee", results.Seconds, hostile, []string{"a", hostile, "c"},
			stepLine{name: "three", runs: [][]float64{{4, 1, 2}, {1, 3}}},
			stepLine{name: "five", runs: [][]float64{{5}, {}, {6}}}),
	}
	// The script writes figures as the tables do.
	values := []float64{0, 0.000_012_34, 0.9996, 1.5, 999.6, 1536, 54321, 3e9}
	units := []results.Unit{results.Seconds, results.Bytes, results.BytesPerSecond, results.Ratio, results.PerSecond}
	for _, unit := range units {
		var lines []stepLine
		for _, value := range values {
			lines = append(lines, stepLine{runs: [][]float64{{value}}})
		}
		charts = append(charts, stepChart(fmt.Sprint(unit, "."), unit, "", []string{"a"}, lines...))
	}
	day := newTimeAxis(0, 86400, time.Time{}, finestSteps)
	lone := series{class: "c5", readings: []results.Reading{{Start: 40000, End: 40001, Value: 3}}}
	charts = append(charts, day.plot(timeChart{title: "Lone", unit: results.Seconds}, lone))
	charts = append(charts, stepChart("Gap", results.Count, "", []string{"a", "b", "c"},
		stepLine{class: "c5", runs: [][]float64{{1}, {}, {1}}}, stepLine{class: "faint", runs: [][]float64{{2}, {2}, {2}}}))
	// The sixth line is the red one.
	level := append(make([]Line, 5), Line{Runs: [][]float64{{1}, {1}}})
	charts = append(charts,
		Curves{Values: []string{"1", "2"}}.chart(Curve{Title: "Sizes", Lines: level}),
		Curves{Values: []string{"a", "b"}, Unordered: true}.chart(Curve{Title: "Variants", Lines: level}))
	t.open(pageOfCharts(t.T, charts...), 1000)
	if joined, apart := t.redPixels("Sizes"), t.redPixels("Variants"); joined < 300 || apart == 0 || apart > 200 {
		t.Errorf("two runs take %d pixels with a line between them, and %d with none", joined, apart)
	}
	if t.redPixels("Lone") == 0 {
		t.Error("one second between two gaps cannot be seen in a day")
	}
	if n := t.redPixels("Gap"); n == 0 || n > 150 {
		t.Errorf("two dots with no run between them take %d pixels", n)
	}
	t.hover("Tail", 0.5)
	t.wantValues("Tail", "old=2ms "+hostile+"=4ms")
	t.hover("Tail", 0.995)
	t.wantValues("Tail", "old=– "+hostile+"=2s")
	if bar := t.bar(); bar != "p99" {
		t.Errorf("the bar says %q", bar)
	}
	t.hover("Knee", 0.5)
	t.wantValues("Knee", "three=2s (1s to 3s) five=–")
	if bar := t.bar(); bar != hostile+" "+hostile {
		t.Errorf("the bar says %q", bar)
	}
	for _, unit := range units {
		var want []string
		for _, value := range values {
			want = append(want, "="+unit.Format(value))
		}
		t.hover(fmt.Sprint(unit, "."), 0.5)
		t.wantValues(fmt.Sprint(unit, "."), strings.Join(want, " "))
	}
}

func hostileTextOnANarrowScreen(t tab) {
	type layout struct{ Overflow, Strays, Undrawn int }
	long := hostile + strings.Repeat("W", 80)
	t.open(pageOf(t.T, everything(t.T, long)), 375)
	t.hover("Who led", 0.1)
	t.wantValues("Who led", fmt.Sprintf("m0%[1]s=leader m1%[1]s=follower m2%[1]s=follower", long))
	got := evaluate[layout](t, `({
		Overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
		Strays: document.querySelectorAll('script:not([type="application/json"]), img, iframe, [src]').length - 1,
		Undrawn: document.querySelectorAll("figure script").length - document.querySelectorAll("figure canvas").length,
	})`)
	if got != (layout{}) {
		t.Errorf("at 375 px: %+v", got)
	}
	t.setScheme("light")
	light := t.picture("Latency")
	t.setScheme("dark")
	if t.picture("Latency") == light {
		t.Error("a chart has the same colours in light and dark")
	}
	if text := evaluate[string](t, "document.body.innerText"); strings.Contains(text, "needs JavaScript") {
		t.Error("a chart that is drawn asks for JavaScript")
	}
}

func scriptsOff(t tab) {
	_, err := chromedp.Call(t.ctx, emulation.SetScriptExecutionDisabled,
		emulation.SetScriptExecutionDisabledParams{Value: true})
	testutil.Must(t.T, err)
	t.open(pageOf(t.T, everything(t.T, "")), 1000)
	text := evaluate[string](t, "document.body.innerText")
	for _, part := range []string{
		"VIOLATION", "a read was stale", "etcd 3.7.4", "w2 (pod-churn)\t1/s", "This chart needs JavaScript",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not shown", part)
		}
	}
}
