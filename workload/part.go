package workload

import (
	"fmt"
	"slices"
	"time"
)

// traffic is the settings of one pattern on one resource. The Settings of most types are that.
type traffic interface {
	// shape is what the settings come to, whatever the seed.
	shape() shape
	plan(p env) pattern
}

// A mixture is Settings that stand for several patterns at once.
type mixture interface {
	Settings
	// parts leaves each part's spec empty.
	parts() []part
	// listEvery is how often its API servers list each resource.
	listEvery() time.Duration
}

// A part is one pattern of a workload, and has a driver of its own.
type part struct {
	traffic
	spec Spec
	// label starts the kinds of its operations. It is empty in a workload of one part.
	label string
}

// A share is those parts of a mixture that run on one of two clusters.
type share struct {
	mixture
	ofEvents bool
}

func (s share) parts() []part {
	return slices.DeleteFunc(s.mixture.parts(), func(p part) bool { return (p.shape().resource == events) != s.ofEvents })
}

func (s Spec) parts() (parts []part) {
	switch settings := s.Settings.(type) {
	case traffic:
		parts = []part{{traffic: settings}}
	case mixture:
		parts = settings.parts()
	}
	for i := range parts {
		parts[i].spec = s
	}
	return parts
}

// Share gives the workload's share of a run whose events have a cluster of their own:
// that of the events' cluster, or that of the main one. It reports false if there is none.
func (s Spec) Share(ofEvents bool) (Spec, bool) {
	whole, mixed := s.Settings.(mixture)
	if !mixed {
		return s, s.OnEvents() == ofEvents
	}
	s.Settings = share{whole, ofEvents}
	return s, len(s.parts()) > 0
}

// title names the workload in a message.
func (s Spec) title() string {
	if s.probes() {
		return "the probe of the API servers"
	}
	return fmt.Sprintf("workload %q", s.Name)
}
