package faults

import (
	"context"
	"fmt"
	"slices"
)

var deleteType = Type{
	Name:     "delete",
	Doc:      "Deletes all of a workload's objects in one request, as etcdctl del --prefix does. It works on a full database.",
	Traits:   Traits{RemovesData: true, DeletesObjects: true},
	Defaults: func() Settings { return &deletion{} },
}

type deletion struct {
	wholeCluster
	Workload string `yaml:"workload" required:"true" doc:"The name of the workload."`
}

func (*deletion) needs() Need { return 0 }

func (d *deletion) validate(s Spec, env Env, report func(field, problem string)) {
	d.wholeCluster.validate(s, env, report)
	if len(env.Workloads) == 0 {
		report("workload", "has nothing to delete, since heartbeats, leader elections and kubernetes workloads are left alone; add another workload")
	} else if !slices.Contains(env.Workloads, d.Workload) {
		report("workload", fmt.Sprintf("names %q, which is no workload whose objects it can delete; %s", d.Workload, suggest(d.Workload, env.Workloads)))
	}
}

func (d *deletion) inject(ctx context.Context, t *target, _ site) (effect, error) {
	keys, err := t.keys()
	if err != nil {
		return effect{}, err
	}
	deleted, err := keys.Delete(ctx, d.Workload)
	if err == nil && deleted == 0 {
		err = fmt.Errorf("%s had no objects", d.Workload)
	}
	return effect{evidence: fmt.Sprintf("deleted %s of %s", countOf(deleted, "object"), d.Workload)}, err
}
