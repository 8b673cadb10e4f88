package dbfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/history"
)

// What bbolt says of a damaged file can quote its contents, so none of it is passed on.
var (
	errForeign = errors.New("is not an etcd database; give a file from etcdctl snapshot save, not compressed, or a member's member/snap/db")
	errDamaged = errors.New("is damaged; take a new snapshot, or copy this one again")
	errCut     = errors.New("is cut off; take a new snapshot, or copy this one again")
	errInUse   = errors.New("is in use by a running etcd; take a copy with etcdctl snapshot save")
	errAuth    = errors.New("has authentication enabled, and the run has no login for it; restore it to a scratch etcd, run etcdctl auth disable there, and save a new snapshot")
)

// inspected remembers the last sound snapshot, which is looked at before a run and
// again at its start, so that it is read only once.
var inspected struct {
	sync.Mutex
	file     os.FileInfo
	contents Contents
}

// OpenSnapshot opens a snapshot or a bare database for reading, once it has checked
// the whole of it. The error names the file and the remedy, and quotes nothing from it.
func OpenSnapshot(ctx context.Context, path string) (*File, error) {
	f, err := openSnapshot(ctx, path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the snapshot %q cannot be read: %w; check the path, which starts from the scenario file's folder", path, failure.Err)
	} else if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("the snapshot %q %w", path, err)
	}
	return f, err
}

func openSnapshot(ctx context.Context, path string) (*File, error) {
	// Opening a pipe would wait for its writer.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errForeign
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	inspected.Lock()
	defer inspected.Unlock()
	if last := inspected.file; last == nil || !os.SameFile(last, info) || last.Size() != info.Size() || !last.ModTime().Equal(info.ModTime()) {
		contents, err := inspect(ctx, file, info.Size())
		if err != nil {
			_ = file.Close()
			return nil, err
		}
		inspected.file, inspected.contents = info, contents
	}
	return &File{inspected.contents, file}, nil
}

func inspect(ctx context.Context, file *os.File, length int64) (contents Contents, err error) {
	// bbolt trusts its file, and follows a bad page number out of the mapped memory.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	db, err := bolt.Open(file.Name(), 0, &bolt.Options{ReadOnly: true, Timeout: 200 * time.Millisecond})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return contents, errInUse
	case errors.Is(err, bolterrors.ErrChecksum):
		return contents, errDamaged
	case err != nil:
		return contents, errForeign
	}
	err = db.View(func(tx *bolt.Tx) (err error) {
		if err := checkEnd(ctx, file, length, tx.Size()); err != nil {
			return err
		}
		inUse, err := checkTree(ctx, file, tx)
		if err == nil {
			contents, err = read(ctx, tx)
			contents.InUse = inUse
		}
		return err
	})
	return contents, errors.Join(err, db.Close())
}

// checkEnd finds a file that is too short, or that does not match the hash with which
// a snapshot ends. A bare database has none.
func checkEnd(ctx context.Context, file *os.File, length, size int64) error {
	const sector = 512
	switch {
	case length < size:
		return errCut
	case length%sector == 0:
		return nil
	case length%sector != sha256.Size:
		return errCut
	}
	hash, saved := sha256.New(), make([]byte, sha256.Size)
	if _, err := file.ReadAt(saved, length-sha256.Size); err != nil {
		return err
	}
	if err := feed(ctx, hash, file, length-sha256.Size); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), saved) {
		return errDamaged
	}
	return nil
}

func read(ctx context.Context, tx *bolt.Tx) (Contents, error) {
	if tx.Bucket(schema.Key.Name()) == nil || tx.Bucket(schema.Meta.Name()) == nil {
		return Contents{}, errForeign
	}
	contents, keys := Contents{Size: tx.Size()}, census{live: map[uint64]bool{}, prefixes: map[string]bool{}}
	err := tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		var previous []byte
		search := bucket.Cursor()
		return bucket.ForEach(func(key, value []byte) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			// The search checks the keys of the branch pages. etcd nests no buckets.
			if found, _ := search.Seek(key); !bytes.Equal(found, key) || bytes.Compare(key, previous) <= 0 || value == nil {
				return errDamaged
			}
			previous = key
			switch string(name) {
			case schema.Key.String():
				return keys.add(key, value)
			case schema.Lease.String():
				contents.Leases++
			case schema.Alarm.String():
				return alarmError(key)
			case schema.Auth.String():
				if bytes.Equal(key, schema.AuthEnabledKeyName) && bytes.Equal(value, []byte{1}) {
					return errAuth
				}
			}
			return nil
		})
	})
	keys.describe(&contents)
	return contents, err
}

func alarmError(record []byte) error {
	var alarm pb.AlarmMember
	if proto.Unmarshal(record, &alarm) != nil {
		return errDamaged
	}
	return fmt.Errorf("holds a %s alarm, so etcd would refuse every write; restore it to a scratch etcd, run etcdctl alarm disarm there, and save a new snapshot", alarm.GetAlarm())
}

// census follows the keys through a database's revisions.
type census struct {
	// live says of each key's hash whether the key is in the registry.
	live map[uint64]bool
	// prefixes holds those that earlier runs have used.
	prefixes map[string]bool
	kv       mvccpb.KeyValue
}

const prefixStem = "/etcdbench"

func (c *census) add(revision, record []byte) error {
	if proto.Unmarshal(record, &c.kv) != nil {
		return errDamaged
	}
	// This panics on a malformed revision, as etcd would.
	mvcc.BytesToRev(revision)
	key := string(c.kv.GetKey())
	if rest, ours := strings.CutPrefix(key, prefixStem); ours {
		number, _, _ := strings.Cut(rest, "/")
		c.prefixes[prefixStem+number+"/"] = true
	}
	// A restore that bumps the revision leaves a record with no key.
	if hash := xxhash.Sum64String(key); mvcc.IsTombstone(revision) || key == "" {
		delete(c.live, hash)
	} else {
		c.live[hash] = strings.HasPrefix(key, history.RegistryPrefix)
	}
	return nil
}

func (c *census) describe(contents *Contents) {
	contents.Keys, contents.FreePrefix = int64(len(c.live)), usualPrefix
	for _, inRegistry := range c.live {
		if inRegistry {
			contents.Registry++
		}
	}
	for n := 2; c.prefixes[contents.FreePrefix]; n++ {
		contents.FreePrefix = fmt.Sprintf("%s-%d/", prefixStem, n)
	}
}
