package results

import (
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

var membershipMetrics = []Metric{
	ofMember("restarts", Count, "Times that a member's process was started, over all members"),
	ofMember("crashes", Count, "Times that a member's process ended by itself, over all members"),
	ofMember("members-down.end", Count, "Voting members that did not answer at the end"),
	ofMember("voters.end", Count, "Voting members at the end"),
	ofFault("took.stop", "The longest that a member took to shut down, in a restart"),
	ofFault("took.start", "The longest that a member took from its start until it served, in a restart"),
	ofFault("took.remove", "How long it took to stop a member and remove it"),
	ofFault("took.add", "How long it took until etcd accepted a learner"),
	ofFault("took.catch-up", "From a learner's start until it had applied what was committed by then"),
	ofFault("took.promote", "From then until it was promoted and served"),
}

// addsUp says whether the cluster's figure is the sum of its members'.
func addsUp(metric string) bool {
	return slices.Contains([]string{"restarts", "crashes", "members-down.end", "voters.end"}, metric)
}

// reportRestarts sets the figures of one member's starts and ends in a window. They are
// known only of a member that the run started.
func (t *timeline) reportRestarts(m Metrics, name string, w window) {
	if len(w) == 0 {
		return
	}
	end := w[len(w)-1].end
	var latest time.Duration
	for _, e := range t.events {
		if e.Member != name || e.Time >= end {
			continue
		}
		latest = max(latest, e.Time)
		m["restarts"] += oneIf(w.contains(e.Time) && e.Change == history.MemberStarted)
		m["crashes"] += oneIf(w.contains(e.Time) && (e.Change == history.MemberCrashed || e.Change == history.MemberDied))
	}
	if _, started := m["restarts"]; !started {
		return
	}
	votes := slices.ContainsFunc(t.membersAt(end), func(m history.Member) bool { return m.Name == name && !m.Learner })
	m["voters.end"] = oneIf(votes)
	// The sampler waits this long for an answer.
	const silence = 3 * time.Second
	m["members-down.end"] = oneIf(votes && !t.answered(name, span{max(latest, end-silence), end}))
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (t *timeline) answered(name string, in span) bool {
	o := t.samples[name]
	return o != nil && indexAfter(o.statuses, in.start) < indexAfter(o.statuses, in.end)
}

// membersAt gives the last list of members that was known by a time.
func (t *timeline) membersAt(at time.Duration) (members []history.Member) {
	if t.cluster != nil {
		members = t.cluster.Members
	}
	for _, change := range t.memberships {
		if !change.Changing && change.Time <= at {
			members = change.Members
		}
	}
	return members
}

// everyMember lists the members that ever belonged to the cluster, each as it last was.
func (t *timeline) everyMember() []history.Member {
	members := slices.Clone(t.cluster.Members)
	for _, change := range t.memberships {
		for _, m := range change.Members {
			if i := slices.IndexFunc(members, func(known history.Member) bool { return known.Name == m.Name }); i >= 0 {
				members[i] = m
			} else {
				members = append(members, m)
			}
		}
	}
	return members
}
