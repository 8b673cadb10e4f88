package workload

import (
	"context"
	"fmt"
	"iter"

	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
	"github.com/etcdbench/etcdbench/units"
)

var podChurnType = Type{
	Name:     "pod-churn",
	Doc:      "Pods that are created, bound, started, stopped and replaced: eight writes and five reads a life.",
	Defaults: func() Settings { return &podChurnSettings{Pods: 500, Rate: steady(100), Size: 2943} },
}

type podChurnSettings struct {
	Pods    int        `yaml:"pods" min:"1" max:"1000000" doc:"How many pods exist at any time."`
	Rate    Pace       `yaml:"rate" doc:"Writes a second."`
	Clients int        `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Size    units.Size `yaml:"size" min:"256" max:"3MiB" doc:"The size of a running pod. The default is that of one bare container; two with probes and variables take about 7810."`
}

func (s *podChurnSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
}

func (s *podChurnSettings) shape() shape {
	return shape{resource: pods, pace: s.Rate, clients: s.Clients, objects: s.Pods, size: s.sizeAt(len(podLife) - 1)}
}

// podLife is what a Deployment's pod writes. Its size is given as the difference
// from that of the running pod.
var podLife = [...]struct {
	kind   string
	growth int
	do     func(context.Context, store, operation) error
}{
	{"create", -1549, create},
	{"bind", -1503, bind},
	{"status", -257, reportStatus(kubeclient.Starting)},
	{"status", 0, reportStatus(kubeclient.Running)},
	{"terminate", 12, terminate},
	{"status", 46, reportStatus(kubeclient.Stopped)},
	{finalize, 46, terminate},
	{"delete", 46, remove},
}

// finalize is the write with which the API server ends a pod's grace period, when it
// is told to delete the pod at once.
const finalize = "finalize"

func bind(ctx context.Context, s store, op operation) error {
	op.object.scheduled.Store(true)
	return s.patch(ctx, op.object, op.size, kubeclient.Bind)
}

// reportStatus is what a kubelet does: it reads the pod, and patches its status.
func reportStatus(state kubeclient.Edit) func(context.Context, store, operation) error {
	return func(ctx context.Context, s store, op operation) error {
		if err := s.get(ctx, op.object); err != nil {
			return err
		}
		return s.patch(ctx, op.object, op.size, state)
	}
}

func terminate(ctx context.Context, s store, op operation) error {
	return s.terminate(ctx, op.object, op.size)
}

func (s *podChurnSettings) sizeAt(step int) int {
	return max(int(s.Size)+podLife[step].growth, int(s.Size)/3)
}

// podChurn gives each replica a step of its pod's life in turn. The pods start at
// different ages, so the mix of requests is the same all through the run.
type podChurn struct {
	env
	settings *podChurnSettings
	replicas []replica
	turn     int
	made     int64
}

type replica struct {
	pod *object
	// step is the index of the pod's next write in podLife.
	step int
}

func (s *podChurnSettings) plan(p env) pattern {
	churn := &podChurn{env: p, settings: s, replicas: make([]replica, s.Pods)}
	for i := range churn.replicas {
		churn.replicas[i] = replica{pod: churn.newPod(), step: 1 + p.random.IntN(len(podLife)-1)}
		churn.replicas[i].pod.scheduled.Store(churn.replicas[i].step > 1)
	}
	return churn
}

func (c *podChurn) newPod() *object {
	c.made++
	return &object{number: c.made - 1, name: fmt.Sprintf("%s/app-%08x-%05x", c.name, c.random.Uint32(), c.made)}
}

func (c *podChurn) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for _, r := range c.replicas {
			if !yield(operation{kind: "create", object: r.pod, size: c.settings.sizeAt(r.step - 1), do: create}) {
				return
			}
		}
	}
}

func (c *podChurn) next() operation {
	r := &c.replicas[c.turn]
	step := podLife[r.step]
	op := operation{kind: step.kind, object: r.pod, size: c.settings.sizeAt(r.step), do: step.do, implied: step.kind == finalize}
	if r.step++; r.step == len(podLife) {
		op.carries = finalize
		// The replica keeps its turn, so that its new pod follows at once.
		*r = replica{pod: c.newPod()}
	} else {
		c.turn = (c.turn + 1) % len(c.replicas)
	}
	return op
}
