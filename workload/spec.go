// Package workload sends traffic shaped like Kubernetes' own, and records it.
//
// A pattern plans operations on objects. The pacer starts each when it is due,
// and a store turns it into the requests that an API server would send.
package workload

import (
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/units"
)

// Spec is one entry of a scenario's workloads.
type Spec struct {
	Type string        `yaml:"type" doc:"The traffic pattern."`
	Name string        `yaml:"name" doc:"Names it in expectations, overrides and results. The default is its type."`
	At   time.Duration `yaml:"at" doc:"When it starts."`
	For  time.Duration `yaml:"for" doc:"How long it lasts. The default is to the end of the run."`
	Via  string        `yaml:"via" enum:"etcd,api" doc:"Where it sends: to etcd as an API server would, or through the real API servers of --kube-apiserver. The default is etcd."`
	// Settings comes from the Defaults of the Type.
	Settings Settings `yaml:",inline"`
}

// Settings is a pointer to a struct with the settings of one type. Each field
// has the tags yaml (its name) and doc, and may have min and max (inclusive, and
// written as a user would write the value) or enum (words between commas).
type Settings interface {
	// validate reports what the tags cannot express.
	validate(report func(field, problem string))
}

// Type is a traffic pattern.
type Type struct {
	Name string
	Doc  string
	// Defaults returns new settings with their default values.
	Defaults func() Settings
}

// Types lists the traffic patterns.
func Types() []Type {
	return []Type{
		podChurnType, eventStormType, leaseHeartbeatsType, reportFloodType,
		listStormType, watchFanoutType, leaderElectionType, contentionType, kubernetesType, objectsType, apiMixType,
	}
}

// Validate reports each problem of a spec whose fields are within the limits of
// their tags, in a run of the given duration. The field is a name from a yaml
// tag. The problem is a sentence that names the workload and gives the remedy.
func (s Spec) Validate(duration time.Duration, report func(field, problem string)) {
	named := func(field, problem string) { report(field, fmt.Sprintf("workload %q %s", s.Name, problem)) }
	switch {
	case s.At >= duration:
		named("at", fmt.Sprintf("starts at %s, and the run ends at %s; start it earlier or raise duration",
			units.FormatDuration(s.At), units.FormatDuration(duration)))
	case s.For > duration-s.At:
		named("for", fmt.Sprintf("lasts past the end of the run at %s; write at most %s, or leave for out",
			units.FormatDuration(duration), units.FormatDuration(duration-s.At)))
	}
	s.Settings.validate(named)
	if s.ViaAPI() {
		s.validateForAPI(named)
	}
}

// Memory estimates the bytes that the harness needs for this workload at worst,
// with three API servers: when all are stalled, or all list its objects at once.
func (s Spec) Memory() (total int64) {
	for _, p := range s.parts() {
		total += p.shape().memory()
	}
	return total
}

func (s shape) memory() int64 {
	const (
		servers    = 3
		perObject  = 200
		perJob     = 200
		perWorker  = 32 << 10
		perWatcher = 128 << 10
		// A value is held as built and as encoded, or as received and as decoded.
		copies = 2
	)
	waiting := min(int64(s.pace.peak()*writeDeadline.Seconds()), servers*maxWaiting)
	sending := max(min(waiting, servers*int64(s.workers())), int64(s.clients))
	total := int64(s.objects)*perObject + waiting*perJob + sending*(perWorker+copies*int64(s.size))
	total += int64(s.watchers) * perWatcher
	if s.resource.cached || s.lists {
		total += servers * copies * int64(min(s.objects, listLimit)) * int64(s.size)
	}
	return total
}

// Describe gives the workload's entry in a history's header.
func (s Spec) Describe(duration time.Duration) history.Workload {
	w := history.Workload{Name: s.Name, Type: s.Type, Start: s.At, End: s.end(duration)}
	if s.ViaAPI() {
		w.Via = history.ViaAPI
	}
	var rate, bytes, adding, growth float64
	level := true
	for _, p := range s.parts() {
		shape := p.shape()
		w.Clients, w.Locks, w.Watchers, w.TTL = w.Clients+shape.clients, w.Locks+shape.locks, w.Watchers+shape.watchers, max(w.TTL, shape.ttl)
		level = level && len(shape.pace.Points) == 0 && shape.pace.From == shape.pace.To && !p.holdsBack()
		written := float64(shape.pace.From) * p.meanWrite()
		rate, bytes, adding, growth = rate+float64(shape.pace.From), bytes+written, adding+written*shape.growth, shape.growth
		if shape.grace > 0 {
			w.Nodes, w.Grace, w.Interval = shape.objects, shape.grace, shape.interval
			if p.label != "" {
				w.Heartbeat = p.label + renewal
			}
		}
	}
	if len(s.parts()) > 1 {
		growth = adding / bytes
	}
	if level {
		w.Growth, w.Rate = &growth, rate
	}
	return w
}

// unlikeKubernetes is Settings that may call for requests which kube-apiserver does not
// send. For all others, TestEveryWorkloadPassesTheGateOrSaysSo shows that they do not.
type unlikeKubernetes interface {
	// beyondKubernetes is as Spec.BeyondKubernetes.
	beyondKubernetes() string
}

// BeyondKubernetes says why the gate would refuse the workload's requests, in words that
// follow its name. It is empty if they are all kube-apiserver's, below the run's prefix.
func (s Spec) BeyondKubernetes() string {
	for _, p := range s.parts() {
		if t, may := p.traffic.(unlikeKubernetes); may && t.beyondKubernetes() != "" {
			return t.beyondKubernetes()
		}
	}
	return ""
}

// ListsPreload says whether the workload reads keys that the run did not write.
func (s Spec) ListsPreload() bool {
	lists, ok := s.Settings.(*listStormSettings)
	return ok && lists.Preloaded != ""
}

func (s Spec) end(duration time.Duration) time.Duration {
	if s.For == 0 {
		return duration
	}
	return min(s.At+s.For, duration)
}
