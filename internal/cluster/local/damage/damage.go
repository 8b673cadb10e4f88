// Package damage corrupts and copies the files of an etcd that does not run.
//
// It knows enough of the WAL and of the database to damage them where it matters: random
// offsets would mostly hit space that is not in use. The same seed and files give the same
// damage. Each function takes the directory "member" of etcd's data directory, and its
// errors speak of that member as "it".
package damage

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/internal/control"
)

// A Plan is damage that has been chosen and not yet done, so that the record can first say what it is.
type Plan struct {
	Detail string
	Do     func() error
}

// scramble changes every byte.
func scramble(data []byte, random *rand.Rand) {
	for i := range data {
		data[i] ^= byte(1 + random.IntN(255))
	}
}

// rewrite changes a part of a file in place.
func rewrite(path string, at, length int64, change func([]byte)) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	data := make([]byte, length)
	if _, err = file.ReadAt(data, at); err == nil {
		change(data)
		_, err = file.WriteAt(data, at)
	}
	return errors.Join(err, file.Close())
}

// walRecord runs from its length field to the end of its data, which padding follows.
type walRecord struct{ start, end int64 }

// WAL picks a record in the middle half of the last segment, since etcd takes
// damage to the very last for a torn write, and repairs it.
func WAL(dir string, how control.Corruption, seed uint64) (Plan, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	segments, _ := filepath.Glob(filepath.Join(dir, "wal", "*.wal")) // An odd directory name finds none.
	if len(segments) == 0 {
		return Plan{}, errors.New("it has no WAL")
	}
	path := segments[len(segments)-1]
	records, err := walRecords(path)
	if err != nil {
		return Plan{}, err
	} else if len(records) < 2 {
		return Plan{}, errors.New("its WAL holds too little")
	}
	i := len(records)/4 + random.IntN(len(records)/2)
	if how == control.Drop {
		from, to := records[i].start, records[len(records)-1].end
		return Plan{
			fmt.Sprintf("the last %d of %d records in its WAL were lost", len(records)-i, len(records)),
			func() error { return rewrite(path, from, to-from, func(data []byte) { clear(data) }) },
		}, nil
	}
	// Even the shortest record, raft's state, has this much data under its checksum.
	const length = 4
	return Plan{
		fmt.Sprintf("%d bytes of record %d of %d in its WAL were garbled", length, i+1, len(records)),
		func() error {
			return rewrite(path, records[i].end-length, length, func(data []byte) { scramble(data, random) })
		},
	}, nil
}

func walRecords(path string) ([]walRecord, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var records []walRecord
	for reader, at := bufio.NewReader(file), int64(0); ; {
		// The top byte of the length field counts the padding.
		var field uint64
		err := binary.Read(reader, binary.LittleEndian, &field)
		length, padding := int64(field&(1<<56-1)), int64(field>>56&7)
		if err == nil {
			_, err = reader.Discard(int(length + padding))
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && length == 0 {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		records = append(records, walRecord{at, at + 8 + length})
		at += 8 + length + padding
	}
}

func withDatabase(path string, write bool, use func(keys *bbolt.Bucket) error) error {
	if _, err := os.Stat(path); err != nil {
		return errors.New("it has no database")
	}
	// etcd keeps no list of free pages in the file.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: !write, NoFreelistSync: true, Timeout: 5 * time.Second})
	if err != nil {
		return err
	}
	run := db.View
	if write {
		run = db.Update
	}
	return errors.Join(run(func(tx *bbolt.Tx) error {
		if keys := tx.Bucket(schema.Key.Name()); keys != nil {
			return use(keys)
		}
		return errors.New("its database has no keys")
	}), db.Close())
}

// Database picks the root page of the keys, or one key below the prefix.
func Database(dir, prefix string, how control.Corruption, seed uint64) (plan Plan, err error) {
	path := filepath.Join(dir, "snap", "db")
	random := rand.New(rand.NewPCG(seed, 0))
	err = withDatabase(path, false, func(keys *bbolt.Bucket) error {
		if how == control.Garble {
			// A small bucket has no page of its own, and lies in that of all buckets.
			page := int64(cmp.Or(keys.Root(), keys.Tx().Cursor().Bucket().Root()))
			size := int64(keys.Tx().DB().Info().PageSize)
			plan = Plan{
				fmt.Sprintf("page %d of its database, the root of the keys, was garbled", page),
				func() error { return rewrite(path, page*size, size, func(data []byte) { scramble(data, random) }) },
			}
			return nil
		}
		revision, kv, err := pickLiveKey(keys, prefix, random)
		if err != nil {
			return err
		}
		detail := fmt.Sprintf("revision %d, the latest of %q, was dropped from its database", kv.GetModRevision(), kv.GetKey())
		change := func(keys *bbolt.Bucket) error { return keys.Delete(revision) }
		if how == control.Alter {
			detail = fmt.Sprintf("the value of %q at revision %d was altered in its database", kv.GetKey(), kv.GetModRevision())
			scramble(kv.Value[len(kv.Value)-1:], random)
			altered, err := proto.Marshal(kv)
			if err != nil {
				return err
			}
			change = func(keys *bbolt.Bucket) error { return keys.Put(revision, altered) }
		}
		plan = Plan{detail, func() error { return withDatabase(path, true, change) }}
		return nil
	})
	return plan, err
}

// pickLiveKey chooses among the keys that were written last and not deleted since. It
// keeps to the run's own prefix, whose keys are checked and whose names may be shown.
func pickLiveKey(keys *bbolt.Bucket, prefix string, random *rand.Rand) (revision []byte, picked *mvccpb.KeyValue, err error) {
	const mostKeys = 10_000
	seen, live := map[string]bool{}, 0
	cursor := keys.Cursor()
	for at, value := cursor.Last(); at != nil && live < mostKeys; at, value = cursor.Prev() {
		kv := &mvccpb.KeyValue{}
		if err := proto.Unmarshal(value, kv); err != nil {
			return nil, nil, err
		}
		// A deletion has no value.
		if !seen[string(kv.GetKey())] && len(kv.GetValue()) > 0 && bytes.HasPrefix(kv.GetKey(), []byte(prefix)) {
			if live++; random.IntN(live) == 0 {
				revision, picked = bytes.Clone(at), kv
			}
		}
		seen[string(kv.GetKey())] = true
	}
	if picked == nil {
		return nil, nil, errors.New("its database holds no key with a value")
	}
	return revision, picked, nil
}

// Copy replaces a directory with a copy of a member's files.
func Copy(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(filepath.Join(to, path), 0o700)
		case filepath.Ext(path) == ".tmp":
			// It is a WAL segment in reserve.
			return nil
		}
		return copySparsely(filepath.Join(from, path), filepath.Join(to, path))
	})
}

// copySparsely writes no runs of zeros, which make up most of a young WAL segment. The
// source is paused meanwhile.
func copySparsely(from, to string) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	chunk, zeros := make([]byte, 1<<20), make([]byte, 1<<20)
	for at := int64(0); ; {
		n, err := source.Read(chunk)
		if errors.Is(err, io.EOF) {
			return target.Truncate(at)
		} else if err == nil && !bytes.Equal(chunk[:n], zeros[:n]) {
			_, err = target.WriteAt(chunk[:n], at)
		}
		if err != nil {
			return err
		}
		at += int64(n)
	}
}
