package dbfile

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/internal/boltfile"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// bare gives the bytes of a small database, after a change.
func bare(t *testing.T, change func(*bolt.Tx) error) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db")
	_, err := generate(t.Context(), small, path)
	testutil.Must(t, err)
	db, err := bolt.Open(path, 0, &bolt.Options{NoSync: true, NoFreelistSync: true})
	testutil.Must(t, err)
	testutil.Must(t, db.Update(change))
	var size int64
	testutil.Must(t, db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil }))
	testutil.Must(t, db.Close())
	data, err := os.ReadFile(path)
	testutil.Must(t, err)
	return data[:size]
}

func unchanged(*bolt.Tx) error { return nil }

func putting(bucket string, key, value []byte) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error { return tx.Bucket([]byte(bucket)).Put(key, value) }
}

func hashed(db []byte) []byte {
	sum := sha256.Sum256(db)
	return slices.Concat(db, sum[:])
}

func marshal(t *testing.T, m proto.Message) []byte {
	data, err := proto.Marshal(m)
	testutil.Must(t, err)
	return data
}

func openBytes(t *testing.T, data []byte) (Contents, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "snapshot")
	testutil.Must(t, os.WriteFile(path, data, 0o400))
	f, err := OpenSnapshot(t.Context(), path)
	if after, _ := os.ReadFile(path); !slices.Equal(after, data) {
		t.Error("the file was changed")
	}
	if err != nil {
		return Contents{}, err
	}
	f.Close()
	return f.Contents, nil
}

func TestSnapshotsThatCannotBeUsed(t *testing.T) {
	good := bare(t, unchanged)
	flipped, zeroed := hashed(good), slices.Clone(good)
	flipped[len(good)/2]++
	clear(zeroed[len(good)/4 : len(good)/2])
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":           {nil, "not an etcd database"},
		"text":            {[]byte(strings.Repeat("duration: 30s\n", 2000)), "not an etcd database"},
		"another bbolt":   {bare(t, func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("key")) }), "not an etcd database"},
		"cut at a page":   {good[:64<<10], "cut off"},
		"cut in its hash": {hashed(good)[:len(good)+9], "cut off"},
		"a wrong byte":    {flipped, "damaged"},
		"lost pages":      {zeroed, "damaged"},
		"auth":            {bare(t, putting("auth", []byte("authEnabled"), []byte{1})), "auth disable"},
		"an alarm":        {bare(t, putting("alarm", marshal(t, &pb.AlarmMember{MemberID: 1, Alarm: pb.AlarmType_NOSPACE}), nil)), "NOSPACE alarm"},
	} {
		if _, err := openBytes(t, c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
}

func TestTheFileOfARunningEtcdIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db, err := create(path, nil)
	testutil.Must(t, err)
	if _, err := OpenSnapshot(t.Context(), path); !errors.Is(err, boltfile.ErrInUse) {
		t.Errorf("got %v", err)
	}
	testutil.Must(t, db.Close())
}

func TestDamagedPagesNeverCrashTheCheck(t *testing.T) {
	good, random, refused := bare(t, unchanged), rand.New(rand.NewPCG(1, 2)), 0
	for range 100 {
		data := slices.Clone(good)
		for range 4 {
			data[random.IntN(len(data)/4096)*4096+random.IntN(48)] = byte(random.Uint32())
		}
		if _, err := openBytes(t, data); err != nil {
			refused++
		}
	}
	if refused < 50 {
		t.Errorf("only %d of 100 damaged files were refused", refused)
	}
}

func TestContentsOfASnapshot(t *testing.T) {
	data := bare(t, func(tx *bolt.Tx) error {
		record := func(revision int64, mark, key string) error {
			at := mvcc.RevToBytes(mvcc.Revision{Main: revision}, mvcc.NewRevBytes())
			return putting("key", append(at, mark...), marshal(t, &mvccpb.KeyValue{Key: []byte(key)}))(tx)
		}
		return errors.Join(
			record(1000, "", "/etcdbench/a"), record(1001, "", "/etcdbench/a"), record(1002, "", "/registry/gone"), record(1003, "t", "/registry/gone"),
			putting("lease", []byte("12345678"), nil)(tx), putting("auth", []byte("authEnabled"), []byte{0})(tx))
	})
	for _, data := range [][]byte{data, hashed(data)} {
		got, err := openBytes(t, data)
		testutil.Must(t, err)
		if got.Keys != small.Keys+1 || got.Registry != small.Keys || got.Leases != 1 || got.FreePrefix != "/etcdbench-2/" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestPagesThatLeadOnForEverAreRefused(t *testing.T) {
	const branchPage = 1
	good, order := bare(t, unchanged), binary.NativeEndian
	for name, spoil := range map[string]func(page []byte){
		"a branch that is its own child": func(page []byte) { copy(page[boltfile.HeaderSize+8:][:8], page) },
		"billions of overflow pages":     func(page []byte) { order.PutUint32(page[12:], 1<<32-1) },
	} {
		data := slices.Clone(good)
		for page := range slices.Chunk(data, os.Getpagesize()) {
			if order.Uint16(page[8:]) == branchPage {
				spoil(page)
			}
		}
		if _, err := openBytes(t, data); !errors.Is(err, boltfile.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
