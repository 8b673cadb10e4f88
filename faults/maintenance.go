package faults

import (
	"context"
	"errors"
	"slices"
)

var maintenanceTypes = []Type{compactType, defragType, disarmType, deleteType}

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
