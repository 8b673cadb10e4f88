package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// AwaitCompaction is as in control.Maintenance. It asks for the same compaction again,
// which etcd refuses, but as a physical one only once the first is done.
func (p *Probe) AwaitCompaction(ctx context.Context, member string, revision int64) error {
	conn, err := p.Conn(member)
	if err != nil {
		return err
	}
	switch _, err = pb.NewKVClient(conn).Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true}); {
	case errors.Is(err, rpctypes.ErrGRPCCompacted):
		return nil
	case err == nil:
		return fmt.Errorf("it had not compacted revision %d", revision)
	}
	return err
}

// Defragment is as in control.Maintenance.
func (p *Probe) Defragment(ctx context.Context, member string) error {
	conn, err := p.Conn(member)
	if err == nil {
		_, err = pb.NewMaintenanceClient(conn).Defragment(ctx, &pb.DefragmentRequest{})
	}
	return err
}

// Disarm is as in control.Maintenance.
func (p *Probe) Disarm(ctx context.Context, member string) ([]string, error) {
	conn, err := p.Conn(member)
	if err != nil {
		return nil, err
	}
	client := pb.NewMaintenanceClient(conn)
	active, err := client.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	if err != nil {
		return nil, err
	}
	var kinds []string
	for _, alarm := range active.GetAlarms() {
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.GetMemberID(), Alarm: alarm.GetAlarm()}
		if _, err := client.Alarm(ctx, request); err != nil {
			return nil, err
		}
		kinds = append(kinds, alarm.GetAlarm().String())
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), nil
}

// transferTimeout is many election timeouts. A hand-over that has not worked by then
// has been abandoned.
const transferTimeout = 10 * time.Second

// MoveLeader has the leader hand over, and returns once the new one says that it leads.
func (p *Probe) MoveLeader(ctx context.Context, leader, to string) (evidence string, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	transferee, err := p.Identify(ctx, to)
	if err != nil {
		return "", err
	}
	conn, err := p.Conn(leader)
	if err != nil {
		return "", err
	}
	if _, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: transferee.ID}); err != nil {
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
