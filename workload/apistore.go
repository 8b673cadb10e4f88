package workload

import (
	"context"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
)

var kindOf = map[resource]kubeclient.Kind{
	pods: kubeclient.Pods, events: kubeclient.Events, leaseObjects: kubeclient.Leases, configMaps: kubeclient.ConfigMaps, reports: kubeclient.Reports,
}

// apiStore is a store that calls a real API server. It serves one goroutine.
type apiStore struct {
	client  *kubeclient.Client
	cause   etcdclient.Cause
	kind    kubeclient.Kind
	changed int64
}

func (s *apiStore) get(ctx context.Context, o *object) error {
	_, err := s.holder(ctx, o)
	return err
}

func (s *apiStore) create(ctx context.Context, o *object, size int) error {
	_, err := s.put(ctx, o, size, 0, nobody)
	return err
}

func (s *apiStore) update(ctx context.Context, o *object, size int) error {
	for {
		revision := o.revision.Load()
		if revision == 0 && o.deleted.Load() {
			return s.get(ctx, o)
		}
		if stored, err := s.put(ctx, o, size, revision, nobody); stored || err != nil {
			return err
		}
		if err := s.get(ctx, o); err != nil {
			return err
		}
	}
}

func (s *apiStore) patch(ctx context.Context, o *object, size int, edit kubeclient.Edit) error {
	for {
		stored, revision, err := s.client.Patch(ctx, s.cause, kubeclient.Write{Kind: s.kind, Object: o.name, Size: size, Edit: edit})
		if edit == kubeclient.Bind && kubeclient.AlreadyBound(err) {
			return nil
		}
		if s.note(o, stored, revision) || err != nil || o.deleted.Load() {
			return err
		}
		if created, err := s.put(ctx, o, size, 0, nobody); created || err != nil {
			return err
		}
	}
}

func (s *apiStore) terminate(ctx context.Context, o *object, _ int) error {
	found, err := s.client.Delete(ctx, s.cause, s.kind, o.name, true)
	s.note(o, found, 0)
	return err
}

func (s *apiStore) delete(ctx context.Context, o *object) error {
	o.deleted.Store(true)
	found, err := s.client.Delete(ctx, s.cause, s.kind, o.name, false)
	s.note(o, found, 0)
	return err
}

func (s *apiStore) list(ctx context.Context, limit int64) error {
	_, err := s.client.List(ctx, s.cause, s.kind, limit)
	return err
}

func (s *apiStore) claim(ctx context.Context, o *object, size int, h holder) (bool, error) {
	return s.put(ctx, o, size, o.revision.Load(), h)
}

func (s *apiStore) holder(ctx context.Context, o *object) (holder, error) {
	revision, h, err := s.client.Get(ctx, s.cause, s.kind, o.name)
	if err == nil {
		o.revision.Store(revision)
	}
	return holder(h), err
}

func (s *apiStore) changes() int64 { return s.changed }

// put writes a whole object if it is at the given revision, and reports whether it was.
func (s *apiStore) put(ctx context.Context, o *object, size int, revision int64, h holder) (stored bool, err error) {
	w := kubeclient.Write{Kind: s.kind, Object: o.name, Size: size, Holder: byte(h), Scheduled: o.scheduled.Load()}
	stored, revision, err = s.client.Put(ctx, s.cause, w, revision)
	return s.note(o, stored, revision), err
}

// note keeps track of a write, and passes on whether it changed the object.
func (s *apiStore) note(o *object, changed bool, revision int64) bool {
	if changed {
		o.revision.Store(revision)
		s.changed++
	}
	return changed
}
