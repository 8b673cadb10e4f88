package workload

import (
	"fmt"
	"slices"
)

// traffic is the settings of one pattern on one resource. The Settings of most types are that.
type traffic interface {
	// shape is what the settings come to, whatever the seed.
	shape() shape
	plan(p planning) pattern
}

// A mixture is Settings that stand for several patterns at once.
type mixture interface {
	// parts leaves each part's spec empty.
	parts() []part
}

// A part is one pattern of a workload, and has a driver of its own.
type part struct {
	traffic
	spec Spec
	// label starts the kinds of its operations. It is empty in a workload of one part.
	label string
}

// A share says which of a mixture's parts run on a cluster.
type share byte

const (
	everything share = iota
	onlyEvents
	noEvents
)

func (s Spec) parts() (parts []part) {
	switch settings := s.Settings.(type) {
	case traffic:
		parts = []part{{traffic: settings}}
	case mixture:
		parts = slices.DeleteFunc(settings.parts(), func(p part) bool {
			return s.share != everything && (p.shape().resource == events) != (s.share == onlyEvents)
		})
	}
	for i := range parts {
		parts[i].spec = s
	}
	return parts
}

// Share gives the workload's share of a run whose events have a cluster of their own:
// that of the events' cluster, or that of the main one. It reports false if there is none.
func (s Spec) Share(ofEvents bool) (Spec, bool) {
	if _, mixed := s.Settings.(mixture); !mixed {
		return s, s.OnEvents() == ofEvents
	}
	if s.share = noEvents; ofEvents {
		s.share = onlyEvents
	}
	return s, len(s.parts()) > 0
}

// title names the workload in a message.
func (s Spec) title() string {
	if s.probes() {
		return "the probe of the API servers"
	}
	return fmt.Sprintf("workload %q", s.Name)
}
