package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// A depth is how much a summary explains. At each, it names every finding and notice, and says
// that something was not examined.
type depth int

const (
	// namesOnly gives findings and notices by their IDs.
	namesOnly depth = iota
	// oneSentence gives a sentence for each.
	oneSentence
	// noEvidence adds the findings' remedies.
	noEvidence
	usual
	everything
)

// An entry is a paragraph with a label. One whose label is indented belongs to the one before.
type entry struct {
	style       style
	label, text string
}

// An outline is what a summary says, in any format. The table follows top, and the expectations
// follow faults.
type outline struct{ top, faults, rest []entry }

func outlineOf(r *results.Result, depth depth) (o outline) {
	o.top = slices.Concat(
		verdictEntries(r),
		ownLimit(r, depth),
		noticeEntries(r.Notices, true, depth),
		findingEntries(r.Unexplained(), depth),
	)
	if depth == everything {
		o.top = append(o.top, entry{bold, "Run", describeRun(r)})
	} else {
		o.top = append(o.top, entry{bold, "Run", briefRun(r)})
	}
	if r.Window != nil {
		o.faults = slices.Concat(faultEntries(r, depth), paragraph("API", apiSentences(r)...), commonestError(r, depth))
		o.rest = slices.Concat(figureEntries(r, depth), consistencyEntries(r, depth), notExaminedEntries(r, depth))
	}
	o.rest = append(o.rest, noticeEntries(r.Notices, false, depth)...)
	return o
}

// paragraph gives no entry if there is nothing to say.
func paragraph(label string, sentences ...string) []entry {
	text := strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " ")
	if text == "" {
		return nil
	}
	return []entry{{bold, label, text}}
}

// ownLimit stands in for the sentence of a finding that undermines all figures.
func ownLimit(r *results.Result, depth depth) []entry {
	if depth >= oneSentence || r.OwnLimit() == nil {
		return nil
	}
	return []entry{{doubt, "Caveat", "The figures understate etcd: the limit was on etcdbench's side."}}
}

// noticeEntries gives those that limit the verdict, or else the others.
func noticeEntries(notices []results.Notice, limiting bool, depth depth) (all []entry) {
	label := "Note"
	if limiting {
		label = "Caveat"
	}
	var ids []string
	for _, n := range notices {
		if n.LimitsVerdict() != limiting {
			continue
		}
		text := n.Summary
		if first, _, more := strings.Cut(text, ". "); more && depth < usual && !limiting {
			text = first + "."
		}
		all = append(all, entry{doubt, label, text})
		ids = append(ids, n.ID)
	}
	if depth == namesOnly && len(ids) > 0 {
		return []entry{{doubt, label, strings.Join(ids, ", ") + " (summary.md explains)"}}
	}
	return all
}

// findingEntries puts first those which say that the figures are not etcd's.
func findingEntries(findings []results.Finding, depth depth) (all []entry) {
	var limits, others []results.Finding
	for _, f := range findings {
		if f.ID.OwnLimit() {
			limits = append(limits, f)
		} else {
			others = append(others, f)
		}
	}
	findings = slices.Concat(limits, others)
	if depth == namesOnly && len(findings) > 0 {
		return []entry{{doubt, "Findings", idsOf(findings)}}
	}
	for _, f := range findings {
		all = append(all, entry{doubt, "Finding", string(f.ID) + ": " + f.Summary})
		if f.Evidence != "" && depth >= usual {
			all = append(all, entry{faint, "  evidence", f.Evidence})
		}
		if f.Remedy != "" && depth >= noEvidence {
			all = append(all, entry{faint, "  remedy", f.Remedy})
		}
	}
	return all
}

func idsOf(findings []results.Finding) string {
	var ids []string
	for _, f := range findings {
		ids = append(ids, string(f.ID))
	}
	return strings.Join(ids, ", ")
}

// faultEntries gives an effect of several faults once, below the last of them.
func faultEntries(r *results.Result, depth depth) (all []entry) {
	for i, f := range r.Faults {
		e := entry{bold, "Fault", briefFault(f)}
		if isOperation(f) {
			e.label = "Operation"
		}
		if depth == everything {
			e.text = describeFault(f)
		}
		e.text = strings.TrimSpace(e.text + " " + overlapSentence(r, i))
		all = append(all, e)
		effects := slices.DeleteFunc(r.Effects(f), func(effect results.Finding) bool {
			return slices.ContainsFunc(r.Faults[i+1:], func(later results.Fault) bool {
				return effect.EffectOf.Has(later.Name)
			})
		})
		if depth == namesOnly && len(effects) > 0 {
			all = append(all, entry{faint, "  effect", idsOf(effects)})
			continue
		}
		for _, effect := range effects {
			text := string(effect.ID)
			if len(effect.EffectOf.List()) > 1 {
				text += " (of " + effect.EffectOf.String() + ")"
			}
			text += ": " + effect.Summary
			if depth == everything {
				text += " " + effect.Evidence
			}
			all = append(all, entry{faint, "  effect", text})
		}
	}
	return all
}

// overlapSentence warns that a fault's figures cover all that happened in its time.
func overlapSentence(r *results.Result, index int) string {
	const mostNames = 3
	var others []string
	for i, other := range r.Faults {
		if i != index && overlap(r.Faults[index], other) {
			others = append(others, other.Name)
		}
	}
	switch {
	case len(others) == 0:
		return ""
	case len(others) > mostNames:
		return "It overlaps " + words.Count(len(others), "fault") + "."
	}
	return "It overlaps " + words.List(others, "and") + "."
}

func overlap(a, b results.Fault) bool {
	return slices.ContainsFunc(a.Rounds, func(x results.Round) bool {
		return slices.ContainsFunc(b.Rounds, func(y results.Round) bool {
			return x.Confirmed && y.Confirmed && x.Start < y.End && y.Start < x.End
		})
	})
}

// commonestError is left out of a short summary if all errors fell in the faults, and ended.
func commonestError(r *results.Result, depth depth) []entry {
	outside, measured := r.Metrics["error-rate.outside-faults"]
	explained := measured && outside == 0 && stillFailing(r) == ""
	if len(r.Errors) == 0 || depth < usual || depth == usual && explained {
		return nil
	}
	return paragraph("Errors", fmt.Sprintf("%s of %s: %s", results.Count.Format(float64(r.Errors[0].Count)),
		results.Count.Format(r.Metrics["errors"]), r.Errors[0].Message))
}

// figureEntries has in a short summary only what an expectation rests on, what changes the
// meaning of the table, and a quota that will be reached.
func figureEntries(r *results.Result, depth depth) (all []entry) {
	all = clusterFigures(r, depth)
	if s := r.SteadyState; s != nil && (depth == everything || s.Cycle > 0) {
		all = append(all, entry{bold, "Steady state", s.Summary})
	}
	if depth == everything {
		all = append(all, paragraph("Exercised", occurrences(r)...)...)
	}
	if e := r.Events; e != nil && e.Cluster != nil {
		if figures := clusterFigures(e, depth); len(figures) > 0 {
			text := fmt.Sprintf("On a cluster of their own, of size %d:", len(e.Cluster.Members))
			all = append(all, entry{bold, "Events", text})
			for _, one := range figures {
				label := "  " + strings.ToLower(strings.TrimPrefix(one.label, "Worst "))
				all = append(all, entry{faint, label, one.text})
			}
		}
	}
	return all
}

func clusterFigures(r *results.Result, depth depth) (all []entry) {
	if depth == everything {
		all = slices.Concat(
			paragraph("Clients", clientSentences(r.Metrics)...),
			paragraph("Worst member", etcdSentences(r)...),
			paragraph("Disk", diskSentences(r)...),
		)
	}
	projected := slices.ContainsFunc(r.Expectations, func(e results.Expectation) bool {
		return strings.HasPrefix(e.Metric, "projected.")
	})
	if p := r.Projection; p != nil && (depth == everything || projected || p.QuotaIn != nil) {
		all = append(all, entry{bold, "Projection", r.Projection.Summary})
	}
	return all
}

// consistencyEntries leaves out of a short summary what the verdict has said.
func consistencyEntries(r *results.Result, depth depth) (all []entry) {
	report := r.Consistency
	if depth == everything || report.Verdict != checker.OK || len(report.Excused) > 0 {
		all = paragraph("Consistency",
			verdictSentence(report),
			propertiesWith(report, checker.Violated, "Broken"),
			propertiesWith(report, checker.Unknown, "Undecided"),
			propertiesWith(report, checker.OK, "Held"),
		)
	}
	return append(all, restoreEntries(r)...)
}

// restoreEntries gives what each restore lost, and for how long each fault that restores kept writes out.
func restoreEntries(r *results.Result) (all []entry) {
	for _, restore := range r.Consistency.Restores {
		all = append(all, entry{bold, "RPO", restore.Summary()})
	}
	for _, f := range r.Faults {
		if faults.TraitsOf(f.Type).RestoresSnapshot && f.Confirmed {
			recovery := phrase(f.Metrics, "recovery", results.Seconds, "the next write succeeded %s later")
			all = append(all, paragraph("RTO", sentence(
				phrase(f.Metrics, "unavailable", results.Seconds, "writes paused for %s"),
				phrase(f.Metrics, "took", results.Seconds, "the restore took %s"),
				cmp.Or(recovery, "no write was seen to succeed after it"),
			))...)
		}
	}
	return all
}

// A Line is a sentence with a label.
type Line struct{ Label, Text string }

// Highlights gives what a short summary says beside its verdict, table and faults: what the API's users
// felt, a projection that matters, what a restore cost, and what was not examined.
func Highlights(r *results.Result) (lines []Line) {
	if r.Window == nil {
		return nil
	}
	for _, e := range slices.Concat(
		paragraph("API", apiSentences(r)...), figureEntries(r, usual), restoreEntries(r), notExaminedEntries(r, usual),
	) {
		lines = append(lines, Line{words.Capital(strings.TrimSpace(e.label)), e.text})
	}
	return lines
}

func propertiesWith(report checker.Report, verdict checker.Verdict, title string) string {
	var names []string
	for _, property := range report.Properties {
		if property.Verdict == verdict {
			names = append(names, string(property.Property))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return title + ": " + strings.Join(names, ", ") + "."
}

func notExaminedEntries(r *results.Result, depth depth) []entry {
	const label = "Not examined"
	switch depth {
	case everything:
		return paragraph(label, whyNotExamined(r)...)
	case namesOnly:
		return paragraph(label, briefNotExamined(r, 2))
	}
	return paragraph(label, briefNotExamined(r, len(r.UnjudgedFindings)))
}
