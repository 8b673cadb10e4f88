package results

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Diagnosis is what a cluster's status and metrics showed while it was watched.
type Diagnosis struct {
	// Version is the version of the format, as in Result.
	Version int       `json:"version"`
	Tool    string    `json:"tool"`
	Started time.Time `json:"started"`
	// Watched is in seconds.
	Watched  float64   `json:"watched"`
	Cluster  Cluster   `json:"cluster"`
	Findings []Finding `json:"findings"`
	// UnjudgedFindings also has a finding that was raised for one member and not judged for another.
	UnjudgedFindings []UnjudgedFinding `json:"unjudgedFindings"`
	// DisksSeen says that the disk timings of every member that was asked could be read.
	DisksSeen bool `json:"disksSeen"`
	// Notices says what could not be read, and what could therefore not be judged.
	Notices []Notice `json:"notices"`
}

// Diagnose makes the findings of a history that has samples but no traffic. They count
// from PhaseLoad on, and a member of its Cluster that has no sample is down.
func Diagnose(records history.Records) (*Diagnosis, error) {
	line, err := readTimeline(records)
	if err != nil {
		return nil, err
	}
	if line.cluster == nil {
		return nil, errors.New("the history describes no cluster")
	}
	t := newTraffic(line)
	q := newInquiry(t, true)
	q.examine(nil)
	out := &Diagnosis{
		Version: formatVersion, Tool: line.header.Tool, Started: line.header.Started,
		Watched: line.measured.length().Seconds(), Cluster: *t.describeCluster(),
		Findings: q.findings(), UnjudgedFindings: q.unjudged(), Notices: []Notice{},
		// A member that turned the observer away is not among the cluster's.
		DisksSeen: !line.noticed("no-answer") &&
			!slices.ContainsFunc(q.members, func(m *vitals) bool { return !q.seesDisk(m) }),
	}
	for _, n := range line.notices {
		out.Notices = append(out.Notices, Notice{n.ID, n.Text})
	}
	out.Notices = append(out.Notices, notJudged(out.UnjudgedFindings)...)
	return out, nil
}

// notJudged has one notice for each reason.
func notJudged(findings []UnjudgedFinding) (notices []Notice) {
	ids := map[string][]string{}
	for _, f := range findings {
		ids[f.Why] = append(ids[f.Why], string(f.ID))
	}
	for _, f := range findings {
		if same := ids[f.Why]; same[0] == string(f.ID) {
			summary := fmt.Sprintf("Not judged: %s, since %s.", NamesOf(same...), f.Why)
			notices = append(notices, Notice{"not-judged", summary})
		}
	}
	return notices
}

// An inquiry looks for causes in what was measured. It never reads the timeline's faults.
type inquiry struct {
	traffic *traffic
	line    *timeline
	clues   *clues
	watched span
	members []*vitals
	// host is empty if the system did not say who used the CPUs. contended is when others did.
	host      hostIntervals
	contended window
	// hostGap is left by the rule of machine-overloaded for the table of needs.
	hostGap gap
	// elections holds the leader changes in watched.
	elections []election
	causes    []*cause
}

// A cause is a finding in the making.
type cause struct {
	id              FindingID
	summary, remedy string
	// evidence holds sentences, and symptoms clauses, all without a full stop.
	evidence, symptoms []string
	members, workloads []string
	// slows is when it can explain a queue or a lag, and stops when it can explain an
	// election or a member's silence as well.
	slows, stops window
}

// aftershock is how long after a cause has ended its symptoms may still start.
const aftershock = 3 * time.Second

// newInquiry takes a member's silence before its first answer for real if fromStart is set.
func newInquiry(t *traffic, fromStart bool) *inquiry {
	line := t.timeline
	q := &inquiry{traffic: t, line: line, clues: &t.clues, watched: line.measured, host: line.readHost()}
	q.contended = q.host.contended()
	for _, m := range line.everyMember() {
		if q.member(m.Name) == nil {
			q.members = append(q.members, newVitals(line, m, fromStart))
		}
	}
	q.elections = q.findElections()
	return q
}

// examine goes from causes to symptoms: each step may put what it sees down to a cause
// that an earlier one found.
func (q *inquiry) examine(projection *Projection) {
	q.excuseSilences()
	q.findStarved()
	q.corruptAlarm()
	q.defragStall()
	q.slowDisk()
	q.quorumLost()
	q.crashLoop()
	q.starvedAlone()
	q.slowNetwork()
	q.leaderUnstable()
	q.absences()
	q.cutOff()
	q.explainElections()
	q.database(projection)
	q.requestTooLarge()
	q.machineOverloaded()
	q.harnessOverloaded()
	q.selfQueued()
	q.proposalsPending()
	q.starvedTogether()
	q.watchLagging()
}

func (q *inquiry) member(name string) *vitals {
	if i := slices.IndexFunc(q.members, func(m *vitals) bool { return m.Name == name }); i >= 0 {
		return q.members[i]
	}
	return nil
}

func (q *inquiry) found(id FindingID) *cause {
	if i := slices.IndexFunc(q.causes, func(c *cause) bool { return c.id == id }); i >= 0 {
		return q.causes[i]
	}
	return nil
}

// raise returns the cause with an ID, which it adds if it is new.
func (q *inquiry) raise(id FindingID) *cause {
	if q.found(id) == nil {
		q.causes = append(q.causes, &cause{id: id})
	}
	return q.found(id)
}

// explaining returns the first cause that can have slowed things during s.
func (q *inquiry) explaining(s span) *cause {
	for _, c := range q.causes {
		if s := s.widened(aftershock, 0); c.slows.overlaps(s) || c.stops.overlaps(s) {
			return c
		}
	}
	return nil
}

// stopping returns the first cause that can have stopped a member during s, or with no
// member named, any member.
func (q *inquiry) stopping(member string, s span) *cause {
	for _, c := range q.causes {
		if (member == "" || slices.Contains(c.members, member)) && c.stops.overlaps(s.widened(aftershock, 0)) {
			return c
		}
	}
	return nil
}

// during words a span on the clock of the result.
func (q *inquiry) during(s span) string {
	return fmt.Sprintf("from %s to %s", q.moment(s.start), q.moment(s.end))
}

func (q *inquiry) moment(at time.Duration) string {
	return strings.TrimSuffix(fmt.Sprintf("%.1f", max(q.line.seconds(at), 0)), ".0") + "s"
}

// over words a window that is not empty.
func (q *inquiry) over(w window) string {
	all := q.during(span{w[0].start, w[len(w)-1].end})
	if len(w) == 1 {
		return all
	}
	return fmt.Sprintf("%d times %s, for %s in all", len(w), all, lengthOf(w.length()))
}

func (c *cause) note(format string, args ...any) {
	c.evidence = append(c.evidence, fmt.Sprintf(format, args...))
}

func (c *cause) explains(format string, args ...any) {
	c.symptoms = append(c.symptoms, fmt.Sprintf(format, args...))
}

func (c *cause) who() Names { return NamesOf(c.members...) }

func (q *inquiry) findings() []Finding {
	findings := []Finding{}
	for _, kind := range findingKinds {
		c := q.found(kind.id)
		if c == nil {
			continue
		}
		evidence := strings.Join(c.evidence, ". ") + "."
		if len(c.symptoms) > 0 {
			evidence += " This explains why " + strings.Join(c.symptoms, "; ") + "."
		}
		findings = append(findings, Finding{
			ID: c.id, Summary: c.summary, Evidence: evidence, Remedy: c.remedy, Members: c.who(), Workloads: NamesOf(c.workloads...),
		})
	}
	return findings
}

func (s span) widened(before, after time.Duration) span { return span{s.start - before, s.end + after} }

func (w window) with(spans ...span) window { return newWindow(slices.Concat(w, spans)...) }

// atLeast keeps the spans of a length.
func (w window) atLeast(length time.Duration) window {
	return slices.DeleteFunc(slices.Clone(w), func(s span) bool { return s.length() < length })
}

// asSentence is for a clause that starts with a word, and not with a name.
func asSentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] }

func lengthOf(d time.Duration) string { return Seconds.Format(d.Seconds()) }

func sizeOf(bytes int64) string { return Bytes.Format(float64(bytes)) }

func timesOf(n int) string {
	if n == 1 {
		return "once"
	}
	return Count.Format(float64(n)) + " times"
}
