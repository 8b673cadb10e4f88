package results

import (
	"slices"
	"time"
)

// longBlind is how long /readyz may say ok within one outage. It takes a moment to
// notice an election, and several elections must not add up to a finding.
const longBlind = 5 * time.Second

// readyButFailing takes the times that a server was ready in each outage of the API.
func (d *diagnoser) readyButFailing(outages []window) {
	blind := newWindow(slices.Concat(slices.DeleteFunc(outages, func(w window) bool { return w.length() < longBlind })...)...)
	if len(blind) == 0 {
		return
	}
	c := d.raise(FindingReadyButFailing)
	c.summary = "The API servers said that they were ready while no write got through."
	c.note("No write through the API succeeded while /readyz said ok, %s", d.over(blind))
	c.remedy = "/readyz only reads from etcd, so it misses this, as it misses a full quota, and so do the load balancers that go by it. " +
		"Alert on the API servers' 5xx answers to writes, and on etcd's alarms."
}

// reconnecting is how long after an outage real API servers may go on resuming watches,
// since each resource has a connection with a back-off of its own.
const reconnecting = 40 * time.Second

// besideReconnects lists slow watchers under the outage that came shortly before them, and
// returns the rest. etcd counts each watch that resumes as slow, until it has caught up.
func (d *diagnoser) besideReconnects(when window, symptom string) window {
	if d.line.controlPlane == nil {
		return when
	}
	return slices.DeleteFunc(when, func(s span) bool {
		if s.length() >= reconnecting {
			return false
		}
		c := d.stopping("", span{s.end - reconnecting, s.start})
		if c != nil && !slices.Contains(c.symptoms, symptom) {
			c.explains("%s", symptom)
		}
		return c != nil
	})
}

// sharedWithAPIServers adds what neither etcd's figures nor etcdbench's show to the
// findings that may come of it.
func (d *diagnoser) sharedWithAPIServers() {
	if d.line.controlPlane == nil {
		return
	}
	for _, id := range []FindingID{FindingCPUStarved, FindingProposalsPending, FindingHarnessOverloaded} {
		if c := d.found(id); c != nil {
			c.note("Real API servers ran on the same CPUs, and their use is not measured")
		}
	}
}
