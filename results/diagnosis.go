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
	d := newDiagnoser(t, true)
	d.examine(nil)
	out := &Diagnosis{
		Version: formatVersion, Tool: line.header.Tool, Started: line.header.Started,
		Watched: line.measured.length().Seconds(), Cluster: *t.describeCluster(),
		Findings: d.findings(), UnjudgedFindings: d.unjudged(), Notices: []Notice{},
		// A member that turned the observer away is not among the cluster's.
		DisksSeen: !line.noticed("no-answer") &&
			!slices.ContainsFunc(d.members, func(m *health) bool { return !d.seesDisk(m) }),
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

// A diagnoser looks for causes in what was measured. It never reads the timeline's faults.
type diagnoser struct {
	traffic *traffic
	line    *timeline
	signals *signals
	watched span
	members []*health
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

// grace is how long after a cause has ended its symptoms may still start.
const grace = 3 * time.Second

// newDiagnoser takes a member's silence before its first answer for real if fromStart is set.
func newDiagnoser(t *traffic, fromStart bool) *diagnoser {
	line := t.timeline
	d := &diagnoser{traffic: t, line: line, signals: &t.signals, watched: line.measured, host: line.readHost()}
	d.contended = d.host.contended()
	for _, m := range line.everyMember() {
		if d.member(m.Name) == nil {
			d.members = append(d.members, newHealth(line, m, fromStart))
		}
	}
	d.elections = d.findElections()
	return d
}

// examine goes from causes to symptoms: each step may put what it sees down to a cause
// that an earlier one found.
func (d *diagnoser) examine(projection *Projection) {
	d.excuseSilences()
	d.findStarved()
	d.corruptAlarm()
	d.defragStall()
	d.slowDisk()
	d.quorumLost()
	d.crashLoop()
	d.starvedAlone()
	d.slowNetwork()
	d.leaderUnstable()
	d.absences()
	d.cutOff()
	d.explainElections()
	d.database(projection)
	d.requestTooLarge()
	d.machineOverloaded()
	d.harnessOverloaded()
	d.selfQueued()
	d.proposalsPending()
	d.starvedTogether()
	d.watchLagging()
}

func (d *diagnoser) member(name string) *health {
	if i := slices.IndexFunc(d.members, func(m *health) bool { return m.Name == name }); i >= 0 {
		return d.members[i]
	}
	return nil
}

func (d *diagnoser) found(id FindingID) *cause {
	if i := slices.IndexFunc(d.causes, func(c *cause) bool { return c.id == id }); i >= 0 {
		return d.causes[i]
	}
	return nil
}

// raise returns the cause with an ID, which it adds if it is new.
func (d *diagnoser) raise(id FindingID) *cause {
	if d.found(id) == nil {
		d.causes = append(d.causes, &cause{id: id})
	}
	return d.found(id)
}

// explaining returns the first cause that can have slowed things during s.
func (d *diagnoser) explaining(s span) *cause {
	for _, c := range d.causes {
		if s := s.widened(grace, 0); c.slows.overlaps(s) || c.stops.overlaps(s) {
			return c
		}
	}
	return nil
}

// stopping returns the first cause that can have stopped a member during s, or with no
// member named, any member.
func (d *diagnoser) stopping(member string, s span) *cause {
	for _, c := range d.causes {
		if (member == "" || slices.Contains(c.members, member)) && c.stops.overlaps(s.widened(grace, 0)) {
			return c
		}
	}
	return nil
}

// during words a span on the clock of the result.
func (d *diagnoser) during(s span) string {
	return fmt.Sprintf("from %s to %s", d.moment(s.start), d.moment(s.end))
}

func (d *diagnoser) moment(at time.Duration) string {
	return strings.TrimSuffix(fmt.Sprintf("%.1f", max(d.line.seconds(at), 0)), ".0") + "s"
}

// over words a window that is not empty.
func (d *diagnoser) over(w window) string {
	all := d.during(span{w[0].start, w[len(w)-1].end})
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

func (d *diagnoser) findings() []Finding {
	findings := []Finding{}
	for _, kind := range findingKinds {
		c := d.found(kind.id)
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
