package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/internal/control"
)

type snapshotBlobs struct {
	grpc.ClientStream
	blobs [][]byte
}

func (s *snapshotBlobs) Recv() (*pb.SnapshotResponse, error) {
	if len(s.blobs) == 0 {
		return nil, io.EOF
	}
	blob := s.blobs[0]
	s.blobs = s.blobs[1:]
	return &pb.SnapshotResponse{Blob: blob}, nil
}

func TestSnapshotMustMatchItsHash(t *testing.T) {
	body := bytes.Repeat([]byte("etcd"), 100)
	sum := sha256.Sum256(body)
	sound := slices.Concat(body, sum[:])
	flipped := slices.Clone(sound)
	flipped[7] ^= 1
	for name, test := range map[string]struct {
		sent []byte
		ok   bool
	}{"sound": {sound, true}, "flipped": {flipped, false}, "no hash": {body, false}, "empty": {}} {
		for _, chunk := range []int{7, 400, 1000} {
			var got bytes.Buffer
			size, err := receiveSnapshot(&snapshotBlobs{blobs: slices.Collect(slices.Chunk(test.sent, chunk))}, &got)
			if (err == nil) != test.ok || test.ok && (size != int64(len(sound)) || !bytes.Equal(got.Bytes(), sound)) {
				t.Errorf("%s in chunks of %d: got %d bytes, %v", name, chunk, size, err)
			}
		}
	}
}

func TestSnapshotCountsLiveKeys(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	name := func(revision uint64, mark string) []byte {
		return append(binary.BigEndian.AppendUint64(nil, revision), "_\x00\x00\x00\x00\x00\x00\x00\x00"+mark...)
	}
	path := filepath.Join(t.TempDir(), "db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true})
	check(err)
	check(db.Update(func(tx *bolt.Tx) error {
		changes, err := tx.CreateBucket([]byte("key"))
		check(err)
		// The last is what a bump leaves.
		for i, change := range [][2]string{{"a", ""}, {"b", ""}, {"a", ""}, {"b", "t"}, {"c", ""}, {"", ""}} {
			entry, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte(change[0])})
			check(err)
			check(changes.Put(name(uint64(i+2), change[1]), entry))
		}
		meta, err := tx.CreateBucket([]byte("meta"))
		check(err)
		return meta.Put([]byte("finishedCompactRev"), name(9, ""))
	}))
	check(db.Close())
	file, err := os.Open(path)
	check(err)
	defer func() { check(file.Close()) }()
	check(os.Remove(path))

	s := &control.Snapshot{File: file}
	check(inspectSnapshot(t.Context(), s))
	if s.Keys != 2 || s.LastChange != 7 || s.Revision != 9 {
		t.Errorf("got %+v", s)
	}
}
