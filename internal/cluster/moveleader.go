package cluster

import (
	"context"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// handOverLimit is many election timeouts. A hand-over that has not worked by then
// has been abandoned.
const handOverLimit = 10 * time.Second

// MoveLeader has the leader hand over, and returns once the new one says that it leads.
func (p *Probe) MoveLeader(ctx context.Context, leader, to string) (evidence string, err error) {
	ctx, cancel := context.WithTimeout(ctx, handOverLimit)
	defer cancel()
	heir, err := p.Identify(ctx, to)
	if err != nil {
		return "", err
	}
	conn, err := p.Conn(leader)
	if err != nil {
		return "", err
	}
	if _, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: heir.ID}); err != nil {
		return "", fmt.Errorf("%s did not hand over to %s: %w", leader, to, err)
	}
	status, err := p.Status(ctx, to)
	if err != nil {
		return "", err
	} else if status.Leader != to {
		return "", fmt.Errorf("%s handed over, but %s does not lead", leader, to)
	}
	return fmt.Sprintf("%s took over from %s, in term %d", to, leader, status.Term), nil
}
