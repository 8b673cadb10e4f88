// Package dbfile makes, checks and copies etcd's database files, with no etcd running.
//
// A preload begins as a File: the user's snapshot, of which every page is checked first, or
// a database that is generated from a Recipe and kept in a Cache that runs share. Each
// member gets a copy of its own, which Adopt then makes part of the new cluster. That is
// much quicker than a restore, which would read the whole file several times.
package dbfile

import (
	"context"
	"errors"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// Contents describes a database.
type Contents struct {
	// Size is as etcd reports it. The file may be longer.
	Size, InUse int64
	// Keys counts the keys at its last revision, and Registry those of Kubernetes.
	Keys, Registry int64
	Leases         int
	// FreePrefix is a prefix below which it has never had a key.
	FreePrefix string
}

const usualPrefix = "/etcdbench/"

// File is a sound database, open for reading. It stays readable if it is removed.
type File struct {
	Contents
	file *os.File
}

// Close releases the file.
func (f *File) Close() { _ = f.file.Close() }

// inChunks goes through a file's size in steps, and looks at the context between them.
func inChunks(ctx context.Context, size int64, do func(at, length int64) error) (err error) {
	const chunk = 32 << 20
	for at := int64(0); at < size && err == nil; at += chunk {
		if err = context.Cause(ctx); err == nil {
			err = do(at, min(chunk, size-at))
		}
	}
	return err
}

// CopyTo writes the database to a new file, and syncs it, so that no write-back is
// left to disturb a run. Several copies may be made at once.
func (f *File) CopyTo(ctx context.Context, path string) (err error) {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if err := inChunks(ctx, f.Size, func(at, length int64) error { return copyRange(to, f.file, at, length) }); err != nil {
		return err
	}
	return to.Sync()
}

func copyThroughMemory(to, from *os.File, at, length int64) error {
	n, err := io.CopyBuffer(io.NewOffsetWriter(to, at), io.NewSectionReader(from, at, length), make([]byte, 1<<20))
	if err == nil && n < length {
		return io.ErrUnexpectedEOF
	}
	return err
}

// create makes a database with etcd's buckets and nothing in them.
func create(path string, options *bolt.Options) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, options)
	if err != nil {
		return nil, err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, bucket := range schema.AllBuckets {
			if _, err := tx.CreateBucket(bucket.Name()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Empty writes a database that holds no key.
func Empty(path string) error {
	db, err := create(path, &bolt.Options{NoSync: true})
	if err != nil {
		return err
	}
	return db.Close()
}

// Adopt makes the database at path belong to the cluster of the one at donor: it
// gets the donor's members and place in the raft log, and keeps its own keys, leases
// and compactions. It loses its version, so that an older etcd opens it too.
func Adopt(path, donor string) (err error) {
	from, err := bolt.Open(donor, 0, &bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	// As etcd does, it leaves the list of free pages to be rebuilt at each start.
	to, err := bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	return from.View(func(from *bolt.Tx) error {
		return to.Update(func(to *bolt.Tx) error { return takeIdentity(to, from) })
	})
}

func takeIdentity(to, from *bolt.Tx) error {
	meta := to.Bucket(schema.Meta.Name())
	for _, key := range [][]byte{schema.MetaConsistentIndexKeyName, schema.MetaTermKeyName, schema.MetaConfStateName, schema.MetaStorageVersionName} {
		if err := meta.Delete(key); err != nil {
			return err
		}
	}
	if err := from.Bucket(schema.Meta.Name()).ForEach(meta.Put); err != nil {
		return err
	}
	for _, name := range [][]byte{schema.Members.Name(), schema.MembersRemoved.Name(), schema.Cluster.Name()} {
		_ = to.DeleteBucket(name) // It may be missing. If it stays, it cannot be created.
		bucket, err := to.CreateBucket(name)
		if err == nil {
			err = from.Bucket(name).ForEach(bucket.Put)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
