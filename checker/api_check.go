package checker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// apiChecker judges what went through real API servers. A resourceVersion is a revision,
// but most answers have none of their own and other clients use revisions too, so there is
// no replay. Each object has a chain of the versions that were seen, and every answer
// narrows down how long one of them was current.
type apiChecker struct {
	*apiLedger
	// next is the cut that is being made.
	next cut
	// sweeps are the direct deletes.
	sweeps []*apiCall
	// ours holds the run's objects by rank, and versions theirs by revision.
	ours     []*object
	versions []*objectVersion
	// known says by when each revision existed, and sent from when on it can have.
	known latest
	sent  earliest
	// credited are the versions whose origin this cut has worked out.
	credited []*objectVersion
	// learnt is what the ripe calls add to the past of versions.
	learnt map[*objectVersion]*versionPast
	// closed holds the ranks that closing lists cover.
	closed []interval
	// withoutMajority are the calls that are cases of Quorum.
	withoutMajority []*apiCall
}

// addAPI joins the report on the direct calls with that on the API, and adds to the
// loss of the first restore.
func (ld *loader) addAPI(ctx context.Context, direct Report, restores []RestoreReport) (Report, error) {
	c := &apiChecker{apiLedger: ld.api, next: beginning}
	if err := c.judge(ctx); err != nil {
		return Report{}, err
	}
	api := c.report()
	c.askForgotten()
	if c.stopped && c.restore == nil && (api.Verdict != Violated || ld.damage.first != nil || len(restores) > 0) {
		// The finding is excused, or may be, or a restore lost some of the rest. That has to be read after all.
		ld.hints.turnOn(&ld.hints.keepDormant)
	}
	for i := range restores {
		restores[i].Partial = true
	}
	if c.restore != nil {
		restores[0].WritesLost += c.past.lost
		for _, call := range c.unjudged() {
			if call.wroteAbove(c.restore.Snapshot) {
				restores[0].WritesLost++
			}
		}
	}
	used := ld.servedDirectly()
	return join([]Report{direct, api}, func(parts []PropertyReport) PropertyReport {
		return joinAPI(parts[0], parts[1], used)
	}), nil
}

// joinAPI gives one verdict on a property. Unless a workload used the direct way, what
// held there concerns only an empty prefix.
func joinAPI(direct, api PropertyReport, used bool) PropertyReport {
	switch {
	case direct.Verdict == Violated || direct.Property == Convergence:
		return direct
	case api.Verdict == Violated || api.Verdict == Unknown:
		return api
	case direct.Verdict == Unknown:
		return direct
	case !used || direct.Verdict == Skipped && api.Verdict == OK:
		if used {
			api.NotExamined = append(api.NotExamined, "the calls straight to etcd ("+direct.Detail+")")
		}
		return api
	case api.Verdict == Skipped && direct.Verdict == OK:
		direct.NotExamined = append(direct.NotExamined, "the API ("+api.Detail+")")
	case api.Verdict == Skipped:
		direct.Detail += "; " + api.Detail
	default:
		direct.NotExamined = union(direct.NotExamined, api.NotExamined)
		direct.Detail = fmt.Sprintf("in all: %d %s; and %d %s", direct.Cases, direct.Detail, api.Cases, api.Detail)
		direct.Cases += api.Cases
	}
	return direct
}

// judge judges what is held, as a history that ends there.
func (c *apiChecker) judge(ctx context.Context) error {
	// Each stage uses what those before it have learnt of the versions.
	for _, stage := range []func(){
		c.chain, c.setClocks, c.findRipe, c.findRemovers, c.judgeShown, c.judgeGuards, c.judgeOmissions,
		c.judgeDeletions, c.judgeEndings, c.judgeExistence, c.judgeWatches, c.judgeQuorum,
	} {
		if err := ctx.Err(); err != nil {
			return err
		}
		stage()
	}
	return nil
}

func (c *apiChecker) report() Report {
	n := c.cases()
	results := map[Property]PropertyReport{
		Linearizability: examined(n.single,
			"gets and writes through the API", "no get or write succeeded through the API"),
		RevisionOrder: examined(n.ordered,
			"writes and lists with a resourceVersion, through the API", "no write or list succeeded through the API"),
		SnapshotRead: examined(n.lists, "lists and pages through the API", "no list succeeded through the API"),
		Durability:   c.durability(),
		Watch:        c.watchCases(n),
		Lease: examined(n.expiries, "events that expired, seen through the API",
			"the API shows no etcd leases, and no event was seen to expire"),
		Quorum: examined(n.quorum, "writes through an API server that had no majority",
			"no write went through an API server that had no majority"),
		Convergence: {Verdict: Skipped},
	}
	var report Report
	for _, p := range properties {
		result := results[p.name]
		if result.Property = p.name; c.stopped && p.name != Durability {
			end, at := "the check stopped for a violation", c.latest
			if c.restore != nil {
				end, at = "the restore", c.restore.Time
			}
			result.Detail += fmt.Sprintf(" before %s at %s", end, seconds(at))
			if result.Verdict == OK {
				result.NotExamined = []string{"the API after " + end}
			}
		}
		report.Properties = append(report.Properties, result)
	}
	report.settle(c.violations(&c.keyspace, func(f finding) *Violation {
		p := f.prove()
		return &Violation{Rule: p.rule, Summary: p.summary, Evidence: c.evidence(p)}
	}))
	return report
}

// apiCases counts what the properties have examined.
type apiCases struct {
	single, ordered, lists, quorum int
	// expiries counts the deletions that nothing else accounts for.
	expiries int
	watches  int
	// delivered is set once a watch has delivered an event of the run's.
	delivered bool
}

func (n *apiCases) addCall(call *apiCall) {
	if call.outcome != succeeded {
		return
	}
	if call.verb == listVerb {
		n.lists++
	} else if call.verb < memberList {
		n.single++
	}
	if call.placed != nil || call.verb == listVerb && call.asked == 0 {
		n.ordered++
	}
}

func (n *apiCases) addVersion(v *objectVersion) {
	if v.cause == expiry {
		n.expiries++
	}
}

func (n *apiCases) addMessage(m *apiMessage) {
	n.delivered = n.delivered || m.version != nil && m.version.object.ours()
}

// cases adds what is held to what has been forgotten.
func (c *apiChecker) cases() apiCases {
	n := c.past.cases
	n.watches += len(c.watches)
	n.quorum += len(c.withoutMajority)
	for _, call := range c.unjudged() {
		n.addCall(call)
	}
	for _, v := range c.versions {
		n.addVersion(v)
	}
	for _, m := range c.messages.all() {
		n.addMessage(m)
	}
	return n
}

func (c *apiChecker) watchCases(n apiCases) PropertyReport {
	if !n.delivered {
		return examined(0, "", "no watch delivered an event through the API")
	}
	return examined(int(c.messages.last),
		fmt.Sprintf("events and bookmarks, on %s through the API", counted(n.watches, "watch", "watches")), "")
}

// wroteAbove reports whether a call is an acknowledged write that is known to lie above a revision.
func (c *apiCall) wroteAbove(revision int64) bool {
	if c.placed != nil && c.placed.origin == ownWrite {
		return c.done && c.placed.revision > revision
	}
	return c.done && c.verb != directDelete && c.floor >= revision
}

// durability checks that the closing lists, which have been compared with the chains,
// cover every object.
func (c *apiChecker) durability() PropertyReport {
	switch {
	case c.restore != nil:
		return PropertyReport{Verdict: Skipped, Detail: "Kubernetes promises nothing of API servers that outlive a restore"}
	case c.stopped:
		return PropertyReport{Verdict: Skipped, Detail: "the check of the API stopped for a violation"}
	case !c.etcd.done:
		return PropertyReport{Verdict: Skipped, Detail: "the history was cut off"}
	}
	objects, missed := c.past.objects, 0
	c.askUnlisted()
	for _, o := range c.ours {
		if o != nil && (len(o.versions) > 0 || o.unseen.write != never) {
			if objects++; o.closedBy == 0 {
				missed++
			}
		}
	}
	if missed > 0 {
		return PropertyReport{Verdict: Unknown, Detail: fmt.Sprintf("no closing list as new as the last acknowledged write covers %d of %s written through the API",
			missed, counted(objects, "object", "objects"))}
	}
	listers := map[string]bool{}
	for _, call := range c.calls.all() {
		if by := c.senders.at(call.sender); call.outcome == succeeded && call.verb == memberList {
			listers[by.member] = true
		} else if call.outcome == succeeded && call.verb == listVerb && c.closing(call) {
			listers[by.client] = true
		}
	}
	delete(listers, "")
	report := examined(objects, "objects written through the API"+prefixed(", listed on ",
		strings.Join(slices.Sorted(maps.Keys(listers)), ", ")),
		"nothing was written through the API")
	if report.Verdict == OK {
		report.NotExamined, _ = c.etcd.leftOut(func(member string) bool { return listers[member] })
	}
	return report
}

func (c *apiChecker) judgeQuorum() {
	lacksMajority := c.etcd.majorityTest()
	for _, call := range c.unjudged() {
		by := c.senders.at(call.sender)
		if len(c.etcd.outages) == 0 || !call.puts() && call.verb != deleteVerb || !lacksMajority(by.member, call.start, call.start) {
			continue
		}
		if c.etcd.runs(by.member, call.start) {
			c.withoutMajority = append(c.withoutMajority, call)
		}
		if call.done && lacksMajority(by.member, call.start, call.end) {
			c.raise(noMajority, func() proof {
				p := proofOf(RuleWriteWithoutMajority,
					throughAPI(fmt.Sprintf("call %d was sent and acknowledged while %s could reach no majority of the voters",
						call.call, cmp.Or(prefixed("member ", by.member), "its API server"))), call.self)
				p.more = c.etcd.describeOutages(call.start, call.end)
				return p
			}, cause{by: call.self}, call.key.cause())
		}
	}
}
