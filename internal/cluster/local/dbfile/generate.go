package dbfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Recipe is a database to generate. The same recipe gives the same keys and values.
type Recipe struct{ Size, InUse, Keys int64 }

// RecipeOf gives the recipe of a preload that is no snapshot.
func RecipeOf(p scenarios.Preload) Recipe {
	return Recipe{Size: int64(p.Size), InUse: int64(p.InUse()), Keys: int64(p.Keys)}
}

// generation changes whenever a recipe comes to give another database.
const generation = 1

// resources takes the keys in turn, so that half of them are pods.
var resources = [...]string{"pods", "configmaps", "pods", "secrets", "pods", "replicasets", "pods", "deployments"}

const (
	// A value stays below etcd's default limit on a request.
	leastValue, mostValue = 16, 1400 << 10
	// batchBytes is the most that is written at once, and so the length of a run of
	// used pages between free ones.
	batchBytes = 2 << 20
	// leastBatches gives even a small database enough steps to home in on its size.
	leastBatches = 64
	// etcdFill is how far etcd fills the pages of its keys.
	etcdFill = 0.9
)

// fillerBucket holds the pages that are to be free, until the last key is written.
var fillerBucket = []byte("scrap")

type generator struct {
	Recipe
	db     *bolt.DB
	bytes  *rand.ChaCha8
	random *rand.Rand
	// keys and values count what is written, and filler is the bytes to be freed.
	keys, values, filler int64
	// used is the bytes of the pages that hold the keys.
	used int64
}

// generate writes a new file, does not sync it, and gives its size as etcd reports it.
func generate(ctx context.Context, recipe Recipe, path string) (size int64, err error) {
	// The other kind of freelist picks pages in the order of a map, and so gives each file another size.
	db, err := create(path, &bolt.Options{
		NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bolt.FreelistArrayType,
		InitialMmapSize: int(recipe.Size + recipe.Size/8),
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	g := &generator{Recipe: recipe, db: db, bytes: rand.NewChaCha8([32]byte{}), random: rand.New(rand.NewPCG(1, 1))}
	task := progress.Count(ctx, "generating the database to preload", g.Keys)
	defer task.End()
	for g.keys < g.Keys {
		before := g.keys
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		if err := db.Update(g.addKeys); err != nil {
			return 0, err
		}
		if err := g.addFiller(); err != nil {
			return 0, err
		}
		task.Add(g.keys - before)
	}
	// With the list of free pages in the file, Adopt need not read all of it.
	db.NoFreelistSync = false
	err = db.Update(func(tx *bolt.Tx) error {
		if tx.Bucket(fillerBucket) == nil {
			return nil
		}
		return tx.DeleteBucket(fillerBucket)
	})
	if err == nil {
		size, _, err = measure(g.db)
	}
	return size, err
}

// addKeys writes one batch. How well values fill pages depends on their sizes, so
// each batch goes by what the earlier ones took, and by what is left.
func (g *generator) addKeys(tx *bolt.Tx) error {
	share := max(float64(g.InUse-g.used)/float64(g.Keys-g.keys), 1)
	mean := max(share*0.7, share-2048)
	if g.keys >= min(g.Keys/16, 1000) && g.values > 0 && g.used > 0 {
		mean = share * float64(g.values) / float64(g.used)
	}
	bucket := tx.Bucket(schema.Key.Name())
	bucket.FillPercent = etcdFill
	count := max(min(g.Keys/leastBatches, batchBytes*g.Keys/g.InUse), 1)
	for end := min(g.keys+count, g.Keys); g.keys < end; g.keys++ {
		size := mean
		if g.Keys-g.keys > leastBatches/4 {
			size *= 0.7 + 0.6*g.random.Float64()
		}
		kv := g.object(min(max(int(size), leastValue), mostValue))
		record, err := proto.Marshal(kv)
		if err == nil {
			err = bucket.Put(mvcc.RevToBytes(mvcc.Revision{Main: kv.GetModRevision()}, mvcc.NewRevBytes()), record)
		}
		if err != nil {
			return err
		}
		g.values += int64(len(kv.GetValue()))
	}
	return nil
}

// object makes the next key. An empty store is at revision 1.
func (g *generator) object(size int) *mvccpb.KeyValue {
	value := make([]byte, size)
	_, _ = g.bytes.Read(value)
	copy(value, "k8s\x00")
	key := fmt.Appendf(nil, "%s%s/team-%02d/app-%08x-%05x",
		history.RegistryPrefix, resources[g.keys%int64(len(resources))], g.random.IntN(100), g.random.Uint32(), g.keys)
	return &mvccpb.KeyValue{Key: key, Value: value, CreateRevision: g.keys + 2, ModRevision: g.keys + 2, Version: 1}
}

// addFiller follows a batch with its share of the pages that are to be free.
func (g *generator) addFiller() error {
	page := int64(g.db.Info().PageSize)
	for {
		size, inUse, err := measure(g.db)
		if err != nil {
			return err
		}
		g.used = inUse - g.filler
		lacking := int64(float64(g.Size-g.InUse)*float64(g.keys)/float64(g.Keys)) - (size - g.used)
		if g.keys == g.Keys && g.Size > g.InUse {
			lacking = g.Size - size
		}
		// A shorter piece would go into the pages that are free already.
		pages := min(lacking, 4*batchBytes) / page
		if pages < 4 {
			return nil
		}
		// The headers of the page and of its one record take the rest of the last page.
		piece := make([]byte, pages*page-page/2)
		_, _ = g.bytes.Read(piece)
		if err := g.db.Update(func(tx *bolt.Tx) error { return putFiller(tx, piece) }); err != nil {
			return err
		}
		g.filler += pages * page
	}
}

// putFiller gives each piece a bucket, since a leaf that gains a record is written anew.
func putFiller(tx *bolt.Tx, piece []byte) error {
	all, err := tx.CreateBucketIfNotExists(fillerBucket)
	if err != nil {
		return err
	}
	own, err := all.CreateBucket(binary.BigEndian.AppendUint64(nil, uint64(tx.ID())))
	if err != nil {
		return err
	}
	return own.Put([]byte{0}, piece)
}

func measure(db *bolt.DB) (size, inUse int64, err error) {
	err = db.View(func(tx *bolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return size, size - int64(db.Stats().FreeAlloc), err
}
