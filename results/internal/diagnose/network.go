package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

const (
	// slowTrip is the round trip between members that etcd advises to stay below.
	slowTrip = 50 * time.Millisecond
	// slowFloor is the same for requests, less what is allowed for the disk.
	slowFloor = 40 * time.Millisecond
	// graveTrip can cost a leader its followers at the usual timers.
	graveTrip = 400 * time.Millisecond
	// leastSlowSeconds of requests make a slow stretch.
	leastSlowSeconds = 3
)

// slowNetwork has two sources. etcd reads its peers' round trips only every 30 s, and
// smooths them, so a short spell shows only in the requests.
func (d *Diagnoser) slowNetwork() {
	suspects := d.slowLinks()
	d.slowRequests()
	c := d.found[findingSlowNetwork]
	if c == nil {
		return
	}
	if len(suspects) > 0 {
		c.members = suspects
	}
	c.summary = "The network is slow."
	if c.who() != "" {
		c.summary = fmt.Sprintf("The network of %s is slow.", c.who())
	}
	c.remedy = "Put the members closer together, or free their links of other traffic. If the distance must stay, set heartbeat-interval near the round trip and election-timeout to ten times that."
	d.mayLackCPU(c)
}

// slowLinks returns the member that all slow links share, or else all their ends. A link
// must be slow from both ends, since a member that stood still earlier is slow only to its peers.
func (d *Diagnoser) slowLinks() []string {
	ends, links := map[string]int{}, 0
	for i, a := range d.members {
		for _, b := range d.members[i+1:] {
			there, when, foundThere := a.TripTo(b.ID, d.watched)
			back, _, foundBack := b.TripTo(a.ID, d.watched)
			if d.line.Hindsight() && !a.Totals && !b.Totals {
				there, back, when = d.tripsTogether(a, b)
			}
			trip := min(there, back)
			if foundThere && foundBack && trip < slowTrip {
				a.linkRead, b.linkRead = true, true
			}
			before := when.Widened(30*time.Second, 0)
			wait := max(d.waitForCPU(before), wakeupsPerRequest*d.memberDelay(nil, before))
			if trip-wait < slowTrip || d.wasHeld(a, when.End) || d.wasHeld(b, when.End) {
				continue
			}
			a.linkRead, b.linkRead = true, true
			c := d.raise(findingSlowNetwork)
			c.note("etcd measured a round trip of %s between %s and %s (limit %s)",
				lengthOf(trip), a.Name, b.Name, lengthOf(slowTrip))
			// A reading is an average over about the time since the last.
			c.slowedBy(trip, when.Widened(30*time.Second, 30*time.Second))
			c.episodes = append(c.episodes, timeline.Episode{
				Span: before, Symptom: timeline.SlowLink, Member: a.Name, Peer: b.Name, Weight: 1,
			})
			links++
			ends[a.Name]++
			ends[b.Name]++
		}
	}
	for name, n := range ends {
		if n == links && links > 1 {
			return []string{name}
		}
	}
	return slices.Collect(maps.Keys(ends))
}

// tripsTogether gives the two ends' readings around the worst of either. In weeks, each end has
// a bad one of its own.
func (d *Diagnoser) tripsTogether(a, b *member) (there, back time.Duration, when timeline.Span) {
	near := time.Minute + d.line.Step()
	for _, ends := range [][2]*member{{a, b}, {b, a}} {
		worst, at, _ := ends[0].TripTo(ends[1].ID, d.watched)
		other, _, _ := ends[1].TripTo(ends[0].ID, at.Widened(near, near).Within(d.watched))
		if min(worst, other) >= min(there, back) {
			there, back, when = worst, other, at
		}
	}
	return there, back, when
}

// wasHeld says whether a member stood still or was cut off before a time. A probe that
// waited for it stays in etcd's average for minutes, and a cut takes a moment to show.
func (d *Diagnoser) wasHeld(m *member, before time.Duration) bool {
	const memory = 3 * time.Minute
	apart := m.Leaderless.With(d.line.LeftBehind(m.Name)...).AtLeast(timeline.LeastSilence / 2)
	lately := timeline.Between(before-memory-d.line.Step(), before+grace)
	return apart.With(m.Gone()...).With(m.starved...).Overlaps(lately) || m.ExcusedNear(lately)
}

// waitForCPU is what a busy machine may have added to an exchange between members.
func (d *Diagnoser) waitForCPU(s timeline.Span) (wait time.Duration) {
	for _, m := range d.members {
		late, _ := m.Lateness(s)
		wait = max(wait, 2*late)
	}
	return wait
}

func (c *cause) slowedBy(trip time.Duration, s timeline.Span) {
	if c.slows = c.slows.With(s); trip >= graveTrip {
		c.stops = c.stops.With(s)
	}
}

// slowRequests finds the stretches in which even the quickest request through a member
// was slow, while no disk, CPU or queue held it.
func (d *Diagnoser) slowRequests() {
	var disks [][]meanTime
	for _, m := range d.members {
		for _, gauge := range diskGauges {
			var means []meanTime
			for in := range m.EachInterval(gauge.timer.Measured) {
				means = append(means, meanTime{in.Span, time.Duration(in.Mean() * float64(time.Second))})
			}
			disks = append(disks, means)
		}
	}
	troubled := d.troubled()
	slow, floors := map[string]timeline.Window{}, map[string][]time.Duration{}
	for at, floor := range d.run.Signals.Quickest.All {
		second := timeline.Between(at.Start, at.Start+time.Second)
		if floor < slowFloor || !d.watched.Contains(at.Start) || troubled.Overlaps(second.Widened(time.Second, floor)) {
			continue
		}
		disk, timed := slowestMean(disks, second.Widened(0, floor))
		// A request waits for the sync under way and then its own, on two members. Behind
		// a disk that is slow by itself, a queue makes that any number.
		wait := max(d.waitForCPU(second), wakeupsPerSync*d.wakeupDelay(nil, second))
		if timed && disk < slowFloor && floor-4*disk-d.distanceTo(at.Member)-wait >= slowFloor &&
			!d.busy(at.Member, second) {
			slow[at.Member] = append(slow[at.Member], second)
			floors[at.Member] = append(floors[at.Member], floor)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(slow)) {
		when := timeline.NewWindow(slow[name]...).AtLeast((leastSlowSeconds - 1) * time.Second)
		if when.Length() < leastSlowSeconds*time.Second {
			continue
		}
		c, floor := d.raise(findingSlowNetwork), slices.Min(floors[name])
		c.members = append(c.members, name)
		c.saw(timeline.SlowRequests, name, when...)
		c.note("No request through %s took less than %s %s, while disks and CPUs kept up",
			cmp.Or(name, "any member"), lengthOf(floor), d.over(when))
		for _, s := range when {
			c.slowedBy(floor/2, s.Widened(grace, 0))
		}
	}
}

// troubled is when requests had another reason to be slow.
func (d *Diagnoser) troubled() timeline.Window {
	var all timeline.Window
	for _, e := range d.elections {
		all = append(all, e.Span)
	}
	for _, c := range d.causes {
		if c.id != findingSlowNetwork {
			all = append(all, c.stops...)
		}
	}
	for _, m := range d.members {
		all = slices.Concat(all, m.starved, m.contended, m.Defragmenting)
		// Requests wait for a member that has the log of its absence to catch up on.
		for _, s := range slices.Concat(m.Silent, m.Leaderless) {
			all = append(all, s.Widened(0, aftermath))
		}
	}
	return timeline.NewWindow(all...)
}

// A meanTime is that of the syncs between two scrapes.
type meanTime struct {
	timeline.Span
	mean time.Duration
}

// slowestMean returns the highest mean of any interval that touches s.
func slowestMean(series [][]meanTime, s timeline.Span) (slowest time.Duration, found bool) {
	for _, intervals := range series {
		i := sort.Search(len(intervals), func(i int) bool { return intervals[i].End >= s.Start })
		for ; i < len(intervals) && intervals[i].Start < s.End; i++ {
			slowest, found = max(slowest, intervals[i].mean), true
		}
	}
	return slowest, found
}

// distanceTo is the harness's own round trip to a member, or to the furthest.
func (d *Diagnoser) distanceTo(name string) (distance time.Duration) {
	for _, m := range d.members {
		if name == "" || m.Name == name {
			distance = max(distance, m.QuickestPing)
		}
	}
	return distance
}

// busy says whether work of etcd's own can have queued the requests through a member.
func (d *Diagnoser) busy(name string, s timeline.Span) bool {
	// A member's raft loop and its applying each run on one CPU.
	const fullCPU = 0.6
	var all float64
	for _, m := range d.members {
		near := timeline.Samples{Scrapes: timeline.SamplesAround(m.Scrapes, s), Starts: m.Starts}
		polls := timeline.SamplesAround(m.Statuses, s)
		scraped := orThinned(near.Scrapes, s)
		cpu, _ := near.Growth(timeline.NewWindow(scraped), timeline.CPUSeconds)
		cpu *= timeline.ShareOf(s.Length(), scraped.Length())
		all += cpu
		seen, behind := 0, 0
		for status := range timeline.SamplesIn(polls, timeline.NewWindow(orThinned(polls, s))) {
			if seen++; status.Committed > status.Applied {
				behind++
			}
		}
		if cpu >= fullCPU || (name == "" || m.Name == name) && 2*behind >= seen {
			return true
		}
	}
	cpus := d.line.Header.Machine.CPUs
	return !d.line.Remote() && cpus > 0 && all >= fullCPU*float64(cpus)
}

func needRoundTrips(d *Diagnoser, m *member) gap {
	if len(d.members) == 1 && len(d.run.Workloads) == 0 {
		return inapplicable
	}
	for at, took := range d.run.Signals.Quickest.All {
		through := at.Member == "" || at.Member == m.Name
		if through && d.watched.Overlaps(timeline.Between(at.Start, at.Start+time.Second)) &&
			took-d.distanceTo(at.Member) < slowFloor {
			return judged
		}
	}
	if d.line.Hindsight() {
		return unless(m.linkRead, "no two scrapes give a clear reading of a link of %s from both ends")
	}
	return unless(m.linkRead,
		"no quick request went through %s, and etcd gave no clear reading of a link, which it times every 30s")
}
