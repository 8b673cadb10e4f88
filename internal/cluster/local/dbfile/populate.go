package dbfile

import (
	"context"
	"errors"
	"iter"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/internal/progress"
)

// ErrTooLarge says that a database outgrew its limit.
var ErrTooLarge = errors.New("the database is full")

// Populate adds keys, which come in the order of their revisions, to the database at path. It
// writes and syncs them as etcd would have, so the file and the kernel's cache of it are laid out
// alike. A limit of zero bytes is none. The task advances by each key.
func Populate(
	ctx context.Context, path string, keys iter.Seq[*mvccpb.KeyValue], limit int64, task *progress.Task,
) (err error) {
	// A member reads all of its file when it starts. The kernel would cache an empty end in large
	// folios, and count each later write there as a whole one. So the file does not grow ahead.
	// As in etcd, the map is so large that it need not move.
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		NoGrowSync: true, NoFreelistSync: true, FreelistType: bolt.FreelistMapType, InitialMmapSize: 10 << 30,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	p := populator{db: db, limit: limit, task: task}
	for kv := range keys {
		if err := p.add(kv); err != nil {
			return err
		}
		if len(p.records) >= 4*batchBytes {
			if err := p.commit(ctx); err != nil {
				return err
			}
		}
	}
	return p.commit(ctx)
}

type populator struct {
	db    *bolt.DB
	limit int64
	task  *progress.Task
	last  mvcc.Revision
	// records holds those of the next commit, one after the other.
	records []byte
	pending []pendingRecord
}

type pendingRecord struct {
	revision   mvcc.Revision
	start, end int
}

func (p *populator) add(kv *mvccpb.KeyValue) (err error) {
	if p.last.Sub++; kv.GetModRevision() != p.last.Main {
		p.last = mvcc.Revision{Main: kv.GetModRevision()}
	}
	start := len(p.records)
	p.records, err = proto.MarshalOptions{}.MarshalAppend(p.records, kv)
	p.pending = append(p.pending, pendingRecord{p.last, start, len(p.records)})
	return err
}

func (p *populator) commit(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	err := p.db.Update(func(tx *bolt.Tx) error {
		if p.limit > 0 && tx.Size()+int64(len(p.records)) > p.limit {
			return ErrTooLarge
		}
		bucket := tx.Bucket(schema.Key.Name())
		bucket.FillPercent = etcdFill
		for _, r := range p.pending {
			if err := bucket.Put(mvcc.RevToBytes(r.revision, mvcc.NewRevBytes()), p.records[r.start:r.end]); err != nil {
				return err
			}
		}
		return nil
	})
	p.task.Add(int64(len(p.pending)))
	p.records = p.records[:0]
	p.pending = p.pending[:0]
	return err
}
