package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// AwaitCompaction is as in faults.Maintenance. It asks for the same compaction again,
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

// Defragment is as in faults.Maintenance.
func (p *Probe) Defragment(ctx context.Context, member string) error {
	conn, err := p.Conn(member)
	if err == nil {
		_, err = pb.NewMaintenanceClient(conn).Defragment(ctx, &pb.DefragmentRequest{})
	}
	return err
}

// Disarm is as in faults.Maintenance.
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
