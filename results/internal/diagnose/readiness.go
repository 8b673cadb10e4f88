package diagnose

import (
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// longBlind is how long /readyz may say ok within one outage. It takes a moment to
// notice an election, and several elections must not add up to a finding.
const longBlind = 5 * time.Second

func (d *Diagnoser) readyButFailing() {
	var blind timeline.Window
	for _, ready := range d.run.ReadyInOutages(d.run.Windows[traffic.WholeRun]) {
		if ready.Length() >= longBlind {
			blind = blind.With(ready...)
		}
	}
	if len(blind) == 0 {
		return
	}
	c := d.raise(findingReadyButFailing)
	c.summary = "The API servers said that they were ready while no write got through."
	c.note("No write through the API succeeded while /readyz said ok, %s", d.over(blind))
	c.remedy = "/readyz only reads from etcd, so it misses this, as it misses a full quota, and so do the load balancers that go by it. " +
		"Alert on the API servers' 5xx answers to writes, and on etcd's alarms."
}

func needReadiness(d *Diagnoser) gap {
	// The probes, and so the checks of /readyz, belong to the main cluster alone.
	if d.line.ControlPlane == nil || d.line.Header.SplitEvents && len(d.line.Readiness) == 0 {
		return inapplicable
	}
	return unless(len(d.line.Readiness) > 0, "/readyz was never read")
}
