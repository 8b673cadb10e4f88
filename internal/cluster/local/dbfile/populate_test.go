package dbfile

import (
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestPopulateKeepsEveryKeyAndLeavesNoEmptyEnd(t *testing.T) {
	// They take more than one commit, which falls within a revision.
	const keys, inRevision = 3000, 1000
	path := filepath.Join(t.TempDir(), "db")
	testutil.Must(t, Empty(path))
	all := func(yield func(*mvccpb.KeyValue) bool) {
		kv := &mvccpb.KeyValue{Key: []byte("key"), Value: make([]byte, 3000)}
		for i := range int64(keys) {
			if kv.ModRevision = 2 + i/inRevision; !yield(kv) {
				return
			}
		}
	}
	testutil.Must(t, Populate(t.Context(), path, all, 0, nil))
	file, err := os.Stat(path)
	testutil.Must(t, err)
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
	testutil.Must(t, err)
	defer func() { testutil.Must(t, db.Close()) }()
	testutil.Must(t, db.View(func(tx *bolt.Tx) error {
		if got := tx.Bucket(schema.Key.Name()).Stats().KeyN; got != keys || file.Size() > tx.Size() {
			t.Errorf("%d keys take %d bytes, in a file of %d", got, tx.Size(), file.Size())
		}
		return nil
	}))
}
