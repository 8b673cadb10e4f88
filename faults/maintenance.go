package faults

import (
	"context"
	"errors"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

var maintenanceTypes = []Type{compactType, defragType, disarmType, deleteType}

// Maintenance is offered by a Cluster whose databases can be looked after.
type Maintenance interface {
	Status(ctx context.Context, member string) (*history.Status, error)
	// AwaitCompaction returns once a member has worked off a compaction that the cluster
	// has accepted.
	AwaitCompaction(ctx context.Context, member string, revision int64) error
	// Defragment returns once the member has rewritten its database.
	Defragment(ctx context.Context, member string) error
	// Disarm ends every alarm, through a member, and names their kinds.
	Disarm(ctx context.Context, member string) ([]string, error)
}

// Keys is offered by Clients that can change the keys as an operator would.
type Keys interface {
	// Compact returns once the cluster has accepted the compaction.
	Compact(ctx context.Context, revision int64) error
	// Delete removes the objects of a workload, and counts them.
	Delete(ctx context.Context, workload string) (int64, error)
}

func (t *target) maintenance() (Maintenance, error) {
	if control, ok := t.cluster.(Maintenance); ok {
		return control, nil
	}
	return nil, errors.New("this cluster cannot be maintained")
}

func (t *target) keys() (Keys, error) {
	if keys, ok := t.clients.(Keys); ok {
		return keys, nil
	}
	return nil, errors.New("there is no client to send it")
}

// wholeCluster is embedded in the settings of an operation that picks no member.
type wholeCluster struct{ operation }

func (wholeCluster) defaultMember() Selector { return Selector{"all"} }

func (wholeCluster) validate(s Spec, _ Env, report func(field, problem string)) {
	if len(s.Member) > 0 && !slices.Equal(s.Member, Selector{"all"}) {
		report("member", "works on the whole cluster; leave member out")
	}
}

// answering lists the members that answer now. An operator would pass over the others.
func answering(ctx context.Context, control Maintenance, members []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*lookupLimit)
	defer cancel()
	up := make([]string, len(members))
	err := together(members, func(i int, member string) error {
		_, err := control.Status(ctx, member)
		if err == nil {
			up[i] = member
		}
		return err
	})
	if up = slices.DeleteFunc(up, func(member string) bool { return member == "" }); len(up) > 0 {
		return up, nil
	}
	return nil, err
}
