package workload

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/workload/internal/client"
)

// etcdStore is a store that sends etcd the API server's own requests. It serves
// one goroutine.
type etcdStore struct {
	client   *client.Client
	cause    client.Cause
	resource resource
	folder   string
	values   *values
	// leases is nil for objects that do not expire.
	leases *sharedLeases
	buf    []byte
}

func (s *etcdStore) get(ctx context.Context, o *object) error {
	_, err := s.read(ctx, o)
	return err
}

func (s *etcdStore) create(ctx context.Context, o *object, size int) error {
	if created, err := s.put(ctx, o, size, 0); created || err != nil {
		return err
	}
	return s.get(ctx, o)
}

func (s *etcdStore) update(ctx context.Context, o *object, size int) error {
	for {
		revision := o.revision.Load()
		if revision == 0 && o.deleted.Load() {
			return s.get(ctx, o)
		}
		if stored, err := s.put(ctx, o, size, revision); stored || err != nil {
			return err
		}
		// A create has no else branch from which to learn the revision.
		if revision == 0 {
			if err := s.get(ctx, o); err != nil {
				return err
			}
		}
	}
}

func (s *etcdStore) delete(ctx context.Context, o *object) error {
	o.deleted.Store(true)
	key := s.key(o)
	for {
		revision := o.revision.Load()
		if revision == 0 {
			var err error
			if revision, err = s.read(ctx, o); revision == 0 || err != nil {
				return err
			}
		}
		reply, err := s.client.Txn(ctx, s.cause, guarded(key, revision, deleteOp(key)))
		if err != nil {
			return err
		}
		if reply.GetSucceeded() {
			o.revision.Store(0)
			return nil
		}
		o.revision.Store(found(reply).GetModRevision())
	}
}

// read returns the object's revision, which is zero if it does not exist.
func (s *etcdStore) read(ctx context.Context, o *object) (int64, error) {
	reply, err := s.client.Range(ctx, s.cause, &pb.RangeRequest{Key: s.key(o), Limit: 1})
	if err != nil {
		return 0, err
	}
	revision := first(reply).GetModRevision()
	o.revision.Store(revision)
	return revision, nil
}

// put writes a new value if the object is at the given revision, and reports
// whether it was.
func (s *etcdStore) put(ctx context.Context, o *object, size int, revision int64) (bool, error) {
	var lease int64
	if s.leases != nil {
		var err error
		if lease, err = s.leases.take(ctx, s.client, s.cause); err != nil {
			return false, err
		}
	}
	key := s.key(o)
	s.buf = s.values.encode(s.buf[:0], s.resource, size)
	reply, err := s.client.Txn(ctx, s.cause, guarded(key, revision, putOp(key, s.buf, lease)))
	switch {
	case err != nil:
		return false, err
	case reply.GetSucceeded():
		o.revision.Store(reply.GetHeader().GetRevision())
	case revision != 0:
		o.revision.Store(found(reply).GetModRevision())
	}
	return reply.GetSucceeded(), nil
}

func (s *etcdStore) key(o *object) []byte {
	return append(append(make([]byte, 0, len(s.folder)+len(o.name)), s.folder...), o.name...)
}
