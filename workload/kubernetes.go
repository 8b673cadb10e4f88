package workload

import (
	"fmt"
	"math"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var kubernetesType = Type{
	Name: "kubernetes",
	Doc:  "A whole cluster: its nodes' heartbeats, its pods and their events, its elections, and all that its API servers do by themselves.",
	Defaults: func() Settings {
		return &kubernetesSettings{Nodes: 100, Pods: 1000, Churn: steady(2), PodSize: 2943, EventTTL: time.Hour, Locks: 2, ListEvery: 5 * time.Minute}
	},
}

type kubernetesSettings struct {
	Nodes     int           `yaml:"nodes" min:"1" max:"1000000" doc:"How many nodes there are. Each renews its Lease every 10s."`
	Pods      int           `yaml:"pods" min:"1" max:"1000000" doc:"How many pods exist at any time."`
	Churn     Pace          `yaml:"churn" doc:"Pods that are replaced a second. Each takes eight writes and seven events."`
	PodSize   units.Size    `yaml:"pod-size" min:"256" max:"3MiB" doc:"The size of a running pod."`
	Events    int           `yaml:"events" min:"0" max:"10000000" doc:"How many events exist at the start. A cluster that has run for event-ttl has seven for each pod replaced in that time."`
	EventTTL  time.Duration `yaml:"event-ttl" min:"1s" max:"8760h" doc:"How long an event is kept."`
	Locks     int           `yaml:"locks" min:"0" max:"100" doc:"How many leader elections there are. Kubernetes has two, and most operators add one."`
	ListEvery time.Duration `yaml:"list-every" min:"1s" max:"24h" doc:"How often each imitated API server lists each resource in full, to check its cache. Real ones keep to their own 5m."`
}

const (
	eventsPerPod = 7
	podEventSize = 620
	// podLifetime is how long a pod that is replaced takes over its writes.
	podLifetime = 20 * time.Second
)

func (s *kubernetesSettings) validate(report func(field, problem string)) {
	switch {
	case s.Churn.Max:
		report("churn", "cannot replace pods at rate max, since their events must keep step; give a rate, such as 20, or a ramp")
	case s.Churn.peak()*float64(len(podLife)) > maxRate:
		report("churn", fmt.Sprintf("has a churn above the limit of %d pods a second; lower it", maxRate/len(podLife)))
	case !s.Churn.idle():
		s.Churn.validate(0, func(_, problem string) { report("churn", problem) })
	}
	if s.EventTTL%time.Second != 0 {
		report("event-ttl", "has an event-ttl that is not a whole number of seconds, which etcd's leases need; round it")
	}
}

func (s *kubernetesSettings) parts() []part {
	nodes := defaultsOf[*heartbeatSettings](leaseHeartbeatsType)
	nodes.Nodes = s.Nodes
	parts := []part{{traffic: nodes, label: "node-"}}

	// Most pods just run, while a few at a time go through their lives.
	busy := min(int(math.Ceil(s.Churn.peak()*podLifetime.Seconds())), s.Pods)
	if busy < s.Pods {
		parts = append(parts, part{traffic: runningPods{s.Pods - busy, int(s.PodSize)}, label: "running-"})
	}
	if busy > 0 {
		parts = append(parts, part{traffic: &podChurnSettings{Pods: busy, Rate: s.Churn.times(float64(len(podLife))), Size: s.PodSize}, label: "pod-"})
	}
	if busy > 0 || s.Events > 0 {
		events := defaultsOf[*eventStormSettings](eventStormType)
		events.Rate, events.Bumps, events.Size, events.TTL, events.Events = s.Churn.times(eventsPerPod), 0, podEventSize, s.EventTTL, s.Events
		parts = append(parts, part{traffic: events, label: "event-"})
	}
	if s.Locks > 0 {
		elections := defaultsOf[*electionSettings](leaderElectionType)
		elections.Locks = s.Locks
		parts = append(parts, part{traffic: elections, label: "lock-"})
	}
	return parts
}

func (s *kubernetesSettings) listEvery() time.Duration { return s.ListEvery }

func defaultsOf[S Settings](t Type) S {
	settings, _ := t.Defaults().(S)
	return settings
}

// runningPods are written once, and then only listed.
type runningPods struct{ count, size int }

func (r runningPods) shape() shape { return shape{resource: pods, objects: r.count, size: r.size} }

func (r runningPods) plan(p env) pattern {
	running := newPlainObjects(p, r.size)
	for i := range running.objects {
		running.objects[i].scheduled.Store(true)
	}
	return running
}
