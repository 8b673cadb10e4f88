package workload

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

var kubernetesType = Type{
	Name: "kubernetes",
	Doc:  "A whole cluster: its nodes' heartbeats, its pods and their events, its elections, and all that its API servers do by themselves.",
	Defaults: func() Settings {
		return &kubernetesSettings{
			Nodes: 100, Pods: 1000, Churn: pace.Steady(2), PodSize: 2943, EventTTL: time.Hour,
			Locks: 2, ListEvery: 5 * time.Minute,
		}
	},
}

type kubernetesSettings struct {
	Nodes     int           `yaml:"nodes" min:"1" max:"1000000" doc:"How many nodes there are. Each renews its Lease every 10s."`
	Pods      int           `yaml:"pods" min:"1" max:"1000000" doc:"How many pods exist at any time."`
	Churn     pace.Pace     `yaml:"churn" doc:"Pods that are replaced a second. Each takes eight writes and seven events."`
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
	case s.Churn.Peak()*float64(len(podLife)) > pace.MaxRate:
		report("churn", fmt.Sprintf("has a churn above the limit of %d pods a second; lower it", pace.MaxRate/len(podLife)))
	case !s.Churn.Idle():
		s.Churn.Validate(0, func(_, problem string) { report("churn", problem) })
	}
	checkWholeSeconds("an", "event-ttl", s.EventTTL, report)
}

// A clusterPart is one of the patterns that a whole cluster mixes.
type clusterPart struct {
	label string
	shape plan.Shape
	plan  func(plan.Env) plan.Pattern
}

func (s *kubernetesSettings) parts() (parts []clusterPart) {
	add := func(label string, of Settings) { parts = append(parts, clusterPart{label, of.shapes()[0], of.plan}) }

	nodes := defaultsOf[*heartbeatSettings](leaseHeartbeatsType)
	nodes.Nodes = s.Nodes
	add("node-", nodes)
	// The nodes are always there, and on the main cluster, as is all else that API servers list.
	parts[0].shape.ListEvery = s.ListEvery

	// Most pods just run, while a few at a time go through their lives.
	busy := min(int(math.Ceil(s.Churn.Peak()*podLifetime.Seconds())), s.Pods)
	if busy < s.Pods {
		running := plan.Shape{Resource: plan.Pods, Objects: s.Pods - busy, Size: int(s.PodSize)}
		parts = append(parts, clusterPart{"running-", running, s.planRunningPods})
	}
	if busy > 0 {
		add("pod-", &podChurnSettings{Pods: busy, Rate: s.Churn.Times(float64(len(podLife))), Size: s.PodSize})
	}
	if busy > 0 || s.Events > 0 {
		events := defaultsOf[*eventStormSettings](eventStormType)
		events.Rate = s.Churn.Times(eventsPerPod)
		events.Bumps = 0
		events.Size = podEventSize
		events.TTL = s.EventTTL
		events.Events = s.Events
		add("event-", events)
	}
	if s.Locks > 0 {
		elections := defaultsOf[*electionSettings](leaderElectionType)
		elections.Locks = s.Locks
		add("lock-", elections)
	}
	return parts
}

func (s *kubernetesSettings) shapes() (shapes []plan.Shape) {
	for _, part := range s.parts() {
		part.shape.Label = part.label
		shapes = append(shapes, part.shape)
	}
	return shapes
}

func (s kubernetesSettings) shard(d *divider) Settings {
	s.Nodes = d.some("nodes", s.Nodes)
	s.Pods = d.some("pods", s.Pods)
	s.Churn = d.pace(s.Churn)
	s.Events = d.count(s.Events)
	s.Locks = d.count(s.Locks)
	return &s
}

func (s *kubernetesSettings) plan(e plan.Env) plan.Pattern {
	parts := s.parts()
	return parts[slices.IndexFunc(parts, func(p clusterPart) bool { return p.label == e.Label })].plan(e)
}

// planRunningPods writes them once. Then they are only listed.
func (s *kubernetesSettings) planRunningPods(e plan.Env) plan.Pattern {
	running := plan.NewObjects(e.Name+"/object-", e.Objects)
	for i := range running {
		running[i].Scheduled.Store(true)
	}
	return plan.Pattern{Population: plan.Creates(running, int(s.PodSize))}
}

func defaultsOf[S Settings](t Type) S {
	settings, _ := t.Defaults().(S)
	return settings
}
