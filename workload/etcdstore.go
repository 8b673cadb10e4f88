package workload

import (
	"bytes"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
)

// etcdStore is a store that sends etcd the API server's own requests. It serves
// one goroutine.
type etcdStore struct {
	client   *etcdclient.Client
	cause    etcdclient.Cause
	resource resource
	dir      string
	values   *values
	// leases is nil for objects that do not expire.
	leases *sharedLeases
	// admit may be nil.
	admit   func(key, value int, mayCreate bool) (done func(), err error)
	buf     []byte
	changed int64
}

func (s *etcdStore) get(ctx context.Context, o *object) error {
	_, err := s.read(ctx, o)
	return err
}

func (s *etcdStore) create(ctx context.Context, o *object, size int) error {
	if created, err := s.put(ctx, o, size, 0, nobody); created || err != nil {
		return err
	}
	kv, err := s.read(ctx, o)
	if bytes.Equal(kv.GetValue(), s.buf) {
		// The create was resent, and lost to its own first attempt.
		s.changed++
	}
	return err
}

func (s *etcdStore) update(ctx context.Context, o *object, size int) error {
	for {
		revision := o.revision.Load()
		if revision == 0 && o.deleted.Load() {
			return s.get(ctx, o)
		}
		if stored, err := s.put(ctx, o, size, revision, nobody); stored || err != nil {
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

// patch takes the old object from the API server's cache, if that has the resource.
func (s *etcdStore) patch(ctx context.Context, o *object, size int, _ kubeclient.Edit) error {
	if s.resource.cached {
		return s.update(ctx, o, size)
	}
	return getAndUpdate(ctx, s, operation{object: o, size: size})
}

func (s *etcdStore) terminate(ctx context.Context, o *object, size int) error {
	return getAndUpdate(ctx, s, operation{object: o, size: size})
}

func (s *etcdStore) delete(ctx context.Context, o *object) error {
	o.deleted.Store(true)
	key := s.key(o)
	// An API server deletes a pod straight after its last update, with the revision in its
	// cache. Three times in five that is still the one before, and the caller is never told.
	for outdated := s.resource == pods && o.number%5 >= 2; ; outdated = false {
		revision := o.revision.Load()
		if revision == 0 {
			kv, err := s.read(ctx, o)
			if revision = kv.GetModRevision(); revision == 0 {
				return err
			}
		}
		cause := s.cause
		if outdated {
			cause, revision = background, revision-1
		}
		reply, err := s.client.Txn(ctx, cause, guarded(key, revision, deleteOp(key)))
		if err != nil {
			return err
		}
		if reply.GetSucceeded() {
			o.revision.Store(0)
			s.changed++
			return nil
		}
		o.revision.Store(found(reply).GetModRevision())
	}
}

func (s *etcdStore) list(ctx context.Context, limit int64) error {
	_, err := list(ctx, s.client, s.cause, below(s.dir), limit)
	return err
}

func (s *etcdStore) claim(ctx context.Context, o *object, size int, h holder) (bool, error) {
	seen := o.revision.Load()
	stored, err := s.put(ctx, o, size, seen, h)
	if !stored {
		// The caller has not looked at the object that it lost to.
		o.revision.Store(seen)
	}
	return stored, err
}

func (s *etcdStore) holder(ctx context.Context, o *object) (holder, error) {
	kv, err := s.read(ctx, o)
	return s.values.holderOf(s.resource, kv.GetValue()), err
}

func (s *etcdStore) changes() int64 { return s.changed }

// read returns nil for an object that does not exist.
func (s *etcdStore) read(ctx context.Context, o *object) (*mvccpb.KeyValue, error) {
	reply, err := s.client.Range(ctx, s.cause, &pb.RangeRequest{Key: s.key(o), Limit: 1})
	if err != nil {
		return nil, err
	}
	o.revision.Store(first(reply).GetModRevision())
	return first(reply), nil
}

// put writes a new value if the object is at the given revision, and reports
// whether it was.
func (s *etcdStore) put(ctx context.Context, o *object, size int, revision int64, h holder) (bool, error) {
	key := s.dir + o.name
	if s.admit != nil {
		done, err := s.admit(len(key), s.values.envelope.size(size), revision == 0)
		if err != nil {
			return false, err
		}
		defer done()
	}
	var lease int64
	if s.leases != nil {
		var err error
		if lease, err = s.leases.take(ctx, s.client, s.cause); err != nil {
			return false, err
		}
	}
	s.buf = s.values.encode(s.buf[:0], s.resource, size, h)
	stored, current, err := s.client.Put(ctx, s.cause, etcdclient.GuardedPut{Key: key, Revision: revision, Value: s.buf, Lease: lease})
	switch {
	case err != nil:
		return false, err
	case stored:
		o.revision.Store(current)
		s.changed++
	case revision != 0:
		o.revision.Store(current)
	}
	return stored, nil
}

func (s *etcdStore) key(o *object) []byte {
	return append(append(make([]byte, 0, len(s.dir)+len(o.name)), s.dir...), o.name...)
}
