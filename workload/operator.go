package workload

import (
	"context"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// This file is what an operator may ask of the keys while the load runs. Each request
// is recorded, and so checked.

// OnEvents says whether all the workload's traffic would go to a cluster for events.
func (s Spec) OnEvents() bool {
	parts := s.parts()
	return len(parts) == 1 && parts[0].shape().resource.path == events.path
}

// HasNamespace says whether the workload's objects lie in a namespace of its own name.
func (s Spec) HasNamespace() bool {
	t, single := s.Settings.(traffic)
	return single && t.shape().namespace(s.Name) == s.Name
}

// Revision reads the cluster's current revision.
func (l *Load) Revision(ctx context.Context) (int64, error) {
	return l.currentRevision(ctx, l.healthyServer().control, housekeeping)
}

// Compact drops the history before a revision.
func (l *Load) Compact(ctx context.Context, revision int64) error {
	return l.healthyServer().control.Compact(ctx, housekeeping, revision)
}

// Delete removes all objects of a workload with a namespace in one request, and counts them.
func (l *Load) Delete(ctx context.Context, workload string) (int64, error) {
	i := slices.IndexFunc(l.drivers, func(d *driver) bool { return d.spec.Name == workload })
	if i < 0 {
		return 0, fmt.Errorf("there is no workload %q", workload)
	}
	keys := below(l.drivers[i].namespaceDir())
	request := deleteOp([]byte(keys.key))
	request.GetRequestDeleteRange().RangeEnd = []byte(keys.end)
	reply, err := l.healthyServer().control.Txn(ctx, housekeeping, &pb.TxnRequest{Success: []*pb.RequestOp{request}})
	if err != nil || len(reply.GetResponses()) == 0 {
		return 0, err
	}
	return reply.GetResponses()[0].GetResponseDeleteRange().GetDeleted(), nil
}

// namespaceDir starts the keys of a workload that has a namespace.
func (d *driver) namespaceDir() string { return d.dir + d.spec.Name + "/" }

// healthyServer is the first API server that has not been failing, if there is one.
func (l *Load) healthyServer() *apiServer {
	return l.servers[l.balancer.pick(0, l.rec.Now())]
}
