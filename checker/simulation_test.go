package checker

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

var effort = flag.Int("effort", 1, "multiplies the number of simulated runs")

// runs is how many seeds a test tries.
func runs(usually int) uint64 {
	if testing.Short() {
		return uint64(max(usually/10, 1))
	}
	return uint64(usually * *effort)
}

func judge(t testing.TB, records []history.Record) Report {
	t.Helper()
	report, err := Check(t.Context(), history.Of(records))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// render prints what is not OK in a report.
func render(report Report) string {
	var text strings.Builder
	fmt.Fprintln(&text, report.Verdict)
	for _, p := range report.Properties {
		if p.Verdict == Unknown {
			fmt.Fprintf(&text, "%s is unknown: %s\n", p.Property, p.Detail)
		}
	}
	for _, r := range report.Restores {
		fmt.Fprintln(&text, r.Summary())
	}
	for _, v := range report.Excused {
		fmt.Fprintf(&text, "excused %s: %s\n", v.Property, v.Summary)
	}
	for _, v := range report.Violations {
		fmt.Fprintf(&text, "%s, %s: %s\n", v.Property, v.Rule, v.Summary)
		if len(v.Also) > 0 || v.Others > 0 {
			fmt.Fprintf(&text, "  also %v, others %d\n", v.Also, v.Others)
		}
		for _, e := range v.Evidence {
			end := ""
			if e.End != nil {
				end = fmt.Sprintf("%.3f", *e.End)
			}
			call := ""
			if e.Call != 0 {
				call = fmt.Sprintf(" call %d:", e.Call)
			}
			fmt.Fprintf(&text, "  %.3f-%s%s%s %s\n", e.Start, end, prefixed(" ", e.Member), call, e.Text)
		}
	}
	return text.String()
}

// troubled draws a run with any mix of legal trouble.
func troubled(seed uint64) simulation.Config {
	r := rand.New(rand.NewPCG(seed, 2))
	half := func() bool { return r.IntN(2) == 0 }
	return simulation.Config{
		Seed: seed, Calls: 1000, Keys: []int{1, 3, 10, 40, 250}[r.IntN(5)], Clients: []int{1, 2, 4, 16}[r.IntN(4)],
		Unknown: []float64{0, 0.02, 0.2, 0.7}[r.IntN(4)], Watchers: r.IntN(4),
		Cuts: half(), Leases: half(), Compactions: half(), Shared: half(), General: half(),
	}
}

func TestLegalTroubleIsOK(t *testing.T) {
	t.Parallel()
	for seed := range runs(400) {
		config := troubled(seed)
		if report := judge(t, simulation.History(config)); report.Verdict != OK {
			t.Fatalf("%+v\n%s", config, render(report))
		}
	}
}

func TestCutOffHistoryRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	for seed := range runs(100) {
		config := troubled(seed)
		records := simulation.History(config)
		r := rand.New(rand.NewPCG(seed, 3))
		for _, length := range []int{len(records)/2 + r.IntN(len(records)/2), len(records) - 1 - r.IntN(40), r.IntN(50)} {
			report := judge(t, records[:length])
			if report.Verdict == Violated || length > 50 && (report.Verdict != OK || verdictOn(report, Durability) != Skipped) {
				t.Fatalf("%+v, cut after %d records\n%s", config, length, render(report))
			}
		}
	}
}

func verdictOn(report Report, property Property) Verdict {
	for _, p := range report.Properties {
		if p.Property == property {
			return p.Verdict
		}
	}
	return ""
}

// watched is a run like a real one: troubled, but with watches that see everything.
func watched(seed uint64) simulation.Config {
	return simulation.Config{
		Seed: seed, Calls: 1000, Keys: 60, Clients: 4, Unknown: 0.02, Watchers: 1 + 2*int(seed/2%2),
		Leases: true, Shared: seed%2 == 1,
	}
}

// wantOnly fails unless a report holds one violation, of one of the given properties.
func wantOnly(t *testing.T, config simulation.Config, report Report, properties ...Property) {
	t.Helper()
	for _, p := range properties {
		if len(report.Violations) == 1 && report.Violations[0].Property == p && report.Violations[0].Others == 0 {
			if n := len(report.Violations[0].Evidence); n == 0 || n > 10 || report.Verdict != Violated || verdictOn(report, p) != Violated {
				break
			}
			return
		}
	}
	t.Fatalf("%+v\nwant one violation of %v, got %s", config, properties, render(report))
}

func TestBugInTheStoreIsNamed(t *testing.T) {
	for name, test := range map[string]struct {
		bug  simulation.Bug
		want []Property
	}{
		// A wrong state is a matter of durability if it is the key's last.
		"lost write":       {simulation.LoseWrite, []Property{Linearizability, Durability}},
		"denied write":     {simulation.DenyWrite, []Property{Linearizability}},
		"ignored compare":  {simulation.IgnoreCompare, []Property{Linearizability}},
		"altered value":    {simulation.AlterValue, []Property{Linearizability, Durability}},
		"invented write":   {simulation.InventWrite, []Property{Linearizability}},
		"invented delete":  {simulation.InventDelete, []Property{Linearizability, Durability}},
		"early expiry":     {simulation.ExpireEarly, []Property{Lease}},
		"spared key":       {simulation.SpareKey, []Property{Lease}},
		"skipped revision": {simulation.SkipRevision, []Property{RevisionOrder}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			struck := 0
			for seed := uint64(0); struck < int(runs(20)); seed++ {
				config := watched(seed)
				config.Bug, config.Unknown = test.bug, 0
				if test.bug == simulation.SkipRevision {
					// Another client or an unseen expiry would be an innocent cause.
					config.Shared, config.Leases = false, false
				}
				var records []history.Record
				if simulation.Run(config, func(r history.Record) { records = append(records, r) }) {
					struck++
					wantOnly(t, config, judge(t, records), test.want...)
				} else if seed > 100+10*uint64(struck) {
					t.Fatal("the bug finds no chance to strike")
				}
			}
		})
	}
}

func TestSameHistorySameReport(t *testing.T) {
	t.Parallel()
	config := watched(2)
	config.Bug = simulation.LoseWrite
	records := simulation.History(config)
	var first Report
	for i := range 5 {
		report := judge(t, records)
		for v := range report.Violations {
			report.Violations[v].Picture = nil
		}
		if i == 0 {
			first = report
		} else if !reflect.DeepEqual(first, report) {
			t.Fatalf("got\n%s\nand then\n%s", render(first), render(report))
		}
	}
}
