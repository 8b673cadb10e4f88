package size

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/etcdbench/etcdbench/internal/experiment/capacity"
	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/results"
)

func (a *Answer) page() *report.Answer {
	needs := report.Section{Heading: "Needs", Rows: [][]string{{"Figure", "Need", "What sets it"}}}
	for _, f := range a.facts() {
		needs.Rows = append(needs.Rows, []string{f.label, f.figure, f.text})
	}
	for _, f := range a.background() {
		needs.Paragraphs = append(needs.Paragraphs, f.label+": "+f.text)
	}
	needs.Paragraphs = append(needs.Paragraphs, a.Notes...)
	page := &report.Answer{
		Title: "What " + a.Scenario + " needs", Question: report.Sizing, Outcome: a.Outcome,
		Headline: a.headline(), Caveats: a.Missing, Sections: []report.Section{needs},
	}
	if len(a.Volumes) > 0 {
		page.Sections = append(page.Sections, report.Section{Heading: "Volumes", Rows: a.volumeRows(), Paragraphs: []string{
			"Each is compared with the needs, and was not run. On a faster disk etcd syncs more often, which is allowed for. " +
				"A volume that can burst has its baseline here.",
		}})
	}
	if len(a.AddOns) > 0 {
		page.Sections = append(page.Sections, report.Section{Heading: "Add-ons", Paragraphs: a.AddOns})
	}
	if len(a.Runs) > 1 {
		page.Sections = append(page.Sections, a.searchSection())
	}
	if d := a.Database; len(d.Curve) > 1 {
		page.Sections = append(page.Sections, report.Section{Heading: "The database", Paragraphs: []string{d.Assumes}, Forecast: d.Curve})
	}
	return page
}

// searchSection has a chart for each limit, along the IOPS that were tried.
func (a *Answer) searchSection() report.Section {
	section := report.Section{Heading: "The search", Rows: [][]string{{"IOPS", "Outcome", "Saved in"}}}
	if a.Needs.IOPS != nil {
		section.Paragraphs = []string{"To check it: " + a.check()}
	}
	runs := slices.DeleteFunc(slices.Clone(a.Runs), func(r Run) bool { return r.IOPS == 0 })
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Compare(a.IOPS, b.IOPS) })
	var values []string
	var expectations [][]results.Expectation
	for _, r := range runs {
		values = append(values, count(float64(r.IOPS)))
		expectations = append(expectations, r.expectations)
		section.Rows = append(section.Rows, []string{count(float64(r.IOPS)), string(r.Outcome), filepath.Join("runs", filepath.Base(r.Dir))})
	}
	section.Curves = capacity.LimitCurves("IOPS", values, expectations, func(e results.Expectation) string {
		return describe(e.Expectation)
	})
	return section
}
