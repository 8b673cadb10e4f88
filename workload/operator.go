package workload

import "context"

// Revision reads the cluster's current revision, through any member that answers.
func (l *Load) Revision(ctx context.Context) (revision int64, err error) {
	return l.currentRevision(ctx, l.servers[0].control, background)
}
