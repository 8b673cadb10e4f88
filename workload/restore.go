package workload

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Count counts all the cluster's keys at a revision, through the API server beside a
// member. It reports false if the revision has been compacted. It needs no quorum.
func (l *Load) Count(ctx context.Context, member string, revision int64) (keys int64, kept bool, err error) {
	server := l.healthyServer()
	if i := slices.IndexFunc(l.config.Members, func(m Member) bool { return m.Name == member }); i >= 0 {
		server = l.servers[i]
	}
	// The checker can judge only a count of the run's own keys.
	for _, prefix := range slices.Compact([]string{l.config.Prefix, ""}) {
		request := below(prefix).count()
		request.Revision, request.Serializable = revision, true
		err := retry(ctx, func(ctx context.Context) error {
			reply, err := server.control.Range(ctx, housekeeping, request)
			keys = reply.GetCount()
			return err
		})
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
	l.checkerWatches.stop()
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
		w.outdated.Store(true)
	}
	l.startCheckerWatches(revision)
}
