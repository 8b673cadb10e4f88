package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/load/apiserver"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// This file is what an operator may ask of the keys while the load runs. Each request
// is recorded, and so checked.

// Revision reads the cluster's current revision.
func (l *Load) Revision(ctx context.Context) (int64, error) {
	return l.currentRevision(ctx, l.healthyServer().Control, housekeeping)
}

// Compact drops the history before a revision.
func (l *Load) Compact(ctx context.Context, revision int64) error {
	return l.healthyServer().Control.Compact(ctx, housekeeping, revision)
}

// Delete removes all objects of a workload with a namespace in one request, and counts them.
func (l *Load) Delete(ctx context.Context, workload string) (int64, error) {
	i := slices.IndexFunc(l.drivers, func(d *driver) bool { return d.workload.Name == workload })
	if i < 0 {
		return 0, fmt.Errorf("there is no workload %q", workload)
	}
	keys := etcdclient.Below(l.drivers[i].namespaceDir())
	request := etcdclient.DeleteOp([]byte(keys.Key))
	request.GetRequestDeleteRange().RangeEnd = []byte(keys.End)
	reply, err := l.healthyServer().Control.Txn(ctx, housekeeping, &pb.TxnRequest{Success: []*pb.RequestOp{request}})
	if err != nil || len(reply.GetResponses()) == 0 {
		return 0, err
	}
	return reply.GetResponses()[0].GetResponseDeleteRange().GetDeleted(), nil
}

// namespaceDir starts the keys of a workload that has a namespace.
func (d *driver) namespaceDir() string { return d.dir + d.workload.Name + "/" }

// healthyServer is the first API server that has not been failing, if there is one.
func (l *Load) healthyServer() *apiserver.Server {
	return l.servers[l.balancer.pick(0, l.rec.Now())]
}

// Count counts all the cluster's keys at a revision, through the API server beside a
// member. It reports false if the revision has been compacted. It needs no quorum.
func (l *Load) Count(ctx context.Context, member string, revision int64) (keys int64, kept bool, err error) {
	server := l.healthyServer()
	if i := slices.IndexFunc(l.config.Members, func(m control.Member) bool { return m.Name == member }); i >= 0 {
		server = l.servers[i]
	}
	// The checker can judge only a count of the run's own keys.
	for _, prefix := range slices.Compact([]string{l.config.Prefix, ""}) {
		keys, err = countKeys(ctx, server.Control, prefix, revision)
		if errors.Is(err, rpctypes.ErrGRPCCompacted) {
			return 0, false, nil
		} else if err != nil {
			return 0, false, err
		}
	}
	return keys, true, nil
}

// Restored says that the cluster is about to start again from a snapshot, at the given
// revision. Only the watches that serve the checker start over from there: the API
// servers are not told, as real ones are not.
func (l *Load) Restored(revision int64) {
	l.stopCheckerWatches()
	if l.real != nil {
		for _, server := range l.real.servers {
			server.lost.Store(true)
		}
	}
	all := slices.Clone(l.watchers)
	for _, d := range l.drivers {
		all = append(all, d.watchGroup.watchers...)
	}
	for _, w := range all {
		w.Outdated.Store(true)
	}
	l.startCheckerWatches(revision)
}
