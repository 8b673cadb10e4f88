package kubeclient

import (
	"context"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// A store calls a real API server. It serves one goroutine.
type store struct {
	client   *Client
	cause    etcdclient.Cause
	resource plan.Resource
	changed  int64
}

// NewStore keeps the objects of a kind.
func NewStore(c *Client, why etcdclient.Cause, r plan.Resource) plan.Store {
	return &store{client: c, cause: why, resource: r}
}

func (s *store) Get(ctx context.Context, o *plan.Object) (plan.Holder, error) {
	revision, h, err := s.client.get(ctx, s.cause, s.resource, o.Name)
	if err == nil {
		o.Revision.Store(revision)
	}
	return plan.Holder(h), err
}

func (s *store) Create(ctx context.Context, o *plan.Object, size int) error {
	_, err := s.put(ctx, o, size, 0, plan.Nobody)
	return err
}

func (s *store) Update(ctx context.Context, o *plan.Object, size int) error {
	for {
		revision := o.Revision.Load()
		if revision == 0 && o.Deleted.Load() {
			_, err := s.Get(ctx, o)
			return err
		}
		if stored, err := s.put(ctx, o, size, revision, plan.Nobody); stored || err != nil {
			return err
		}
		if _, err := s.Get(ctx, o); err != nil {
			return err
		}
	}
}

func (s *store) Patch(ctx context.Context, o *plan.Object, size int, edit plan.Edit) error {
	for {
		stored, revision, err := s.client.patch(ctx, s.cause, write{Resource: s.resource, Object: o.Name, Size: size, Edit: edit})
		if edit == plan.Bind && alreadyBound(err) {
			return nil
		}
		if s.note(o, stored, revision) || err != nil || o.Deleted.Load() {
			return err
		}
		if created, err := s.put(ctx, o, size, 0, plan.Nobody); created || err != nil {
			return err
		}
	}
}

func (s *store) Terminate(ctx context.Context, o *plan.Object, _ int) error {
	found, err := s.client.delete(ctx, s.cause, s.resource, o.Name, true)
	s.note(o, found, 0)
	return err
}

func (s *store) Delete(ctx context.Context, o *plan.Object) error {
	o.Deleted.Store(true)
	found, err := s.client.delete(ctx, s.cause, s.resource, o.Name, false)
	s.note(o, found, 0)
	return err
}

func (s *store) List(ctx context.Context, limit int64) error {
	_, err := s.client.List(ctx, s.cause, s.resource, limit)
	return err
}

func (s *store) Claim(ctx context.Context, o *plan.Object, size int, h plan.Holder) (bool, error) {
	return s.put(ctx, o, size, o.Revision.Load(), h)
}

func (s *store) Changes() int64 { return s.changed }

func (*store) Etcd() *plan.EtcdConn { return nil }

// put writes a whole object if it is at the given revision, and reports whether it was.
func (s *store) put(ctx context.Context, o *plan.Object, size int, revision int64, h plan.Holder) (stored bool, err error) {
	w := write{Resource: s.resource, Object: o.Name, Size: size, Holder: byte(h), Scheduled: o.Scheduled.Load()}
	stored, revision, err = s.client.put(ctx, s.cause, w, revision)
	return s.note(o, stored, revision), err
}

// note keeps track of a write, and passes on whether it changed the object.
func (s *store) note(o *plan.Object, changed bool, revision int64) bool {
	if changed {
		o.Revision.Store(revision)
		s.changed++
	}
	return changed
}
