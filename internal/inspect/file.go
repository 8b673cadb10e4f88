package inspect

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/internal/boltfile"
)

// FileOptions says how to read a file.
type FileOptions struct {
	Options
	// SkipHash reports on a snapshot that does not match its hash.
	SkipHash bool
}

// Path reads a snapshot, a member's database, or the data directory of a stopped member.
func Path(ctx context.Context, path string, options FileOptions) (*Report, error) {
	path, err := databaseIn(path)
	if err != nil {
		return nil, err
	}
	var report *Report
	file, err := boltfile.Open(path)
	if err == nil {
		defer file.Close()
		report, err = read(ctx, file, options)
	}
	switch failure, unreadable := errors.AsType[*fs.PathError](err); {
	case err == nil || ctx.Err() != nil:
		return report, err
	case unreadable:
		return nil, fmt.Errorf("%s cannot be read: %w", escape(path), failure.Err)
	case errors.Is(err, boltfile.ErrHash):
		return nil, fmt.Errorf("%s %w, or see what is left of it with --skip-hash-check", escape(path), err)
	case errors.Is(err, boltfile.ErrInUse):
		return nil, fmt.Errorf("%s %w, or inspect the cluster with --endpoints", escape(path), err)
	}
	return nil, fmt.Errorf("%s %w", escape(path), err)
}

// databaseIn finds the database of a data directory, and leaves any other path as it is.
func databaseIn(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return path, nil //nolint:nilerr // Opening it says what is wrong.
	}
	for _, below := range []string{"member/snap/db", "snap/db", "db"} {
		// One that may not be looked at is there, as far as can be told.
		if _, err := os.Stat(filepath.Join(path, below)); err == nil || errors.Is(err, fs.ErrPermission) {
			return filepath.Join(path, below), nil
		}
	}
	return "", fmt.Errorf("%s is a folder with no member/snap/db, so it is no member's data folder; name that, or a snapshot", escape(path))
}

// A fileReader is one pass over a file.
type fileReader struct {
	*census
	source   Source
	layout   layout
	clock    clock
	ttls     map[int64]int64
	newLeaf  int64
	checksum uint32
}

func read(ctx context.Context, file *boltfile.File, options FileOptions) (report *Report, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	verified := make(chan error, 1)
	go func() { verified <- file.Verify(ctx) }()

	r := &fileReader{census: newCensus(options.Options), layout: layout{pageSize: file.PageSize},
		clock: clock{leases: map[*entry][]renewal{}}, ttls: map[int64]int64{}}
	r.source = Source{Kind: database, File: &File{Hash: "none"}, Alarms: []string{}}
	err = file.Guard(func() (err error) {
		report, err = r.report(ctx, file, options.Options)
		return err
	})
	// A wrong hash explains whatever else is wrong.
	switch mismatch := <-verified; {
	case mismatch != nil && (!errors.Is(mismatch, boltfile.ErrHash) || !options.SkipHash):
		return nil, mismatch
	case err != nil:
		return nil, err
	case mismatch != nil:
		report.Source.Kind, report.Source.File.Hash = snapshot, "mismatch"
	case file.Hashed():
		report.Source.Kind, report.Source.File.Hash = snapshot, "ok"
	}
	return report, nil
}

func (r *fileReader) report(ctx context.Context, file *boltfile.File, options Options) (*Report, error) {
	// Which writes count depends on the last compaction, whose record comes after them.
	if _, err := file.Walk(ctx, r.visitMeta); err != nil {
		return nil, err
	}
	inUse, err := file.Walk(ctx, r.visit)
	if err != nil {
		return nil, err
	}
	span := r.clock.span()
	if span != nil {
		if _, err := file.Walk(ctx, func(bucket string) boltfile.Visitor { return r.visitSpan(bucket, span) }); err != nil {
			return nil, err
		}
	}
	r.source.File.Checksum = r.checksum
	report := r.census.report(r.source, &Writes{Timed: span}, r.ttls, options)
	report.Space = r.space(file.Size, inUse)
	report.diagnose()
	return report, nil
}

var versionText = regexp.MustCompile(`^\d{1,3}\.\d{1,3}`)

func (r *fileReader) visitMeta(bucket string) (v boltfile.Visitor) {
	if bucket == schema.Meta.String() || bucket == schema.Cluster.String() {
		v.Record = func(key, value []byte) error {
			switch string(key) {
			case string(schema.FinishedCompactKeyName):
				r.source.File.Compacted, _ = boltfile.Revision(value)
			case string(schema.MetaStorageVersionName), string(schema.ClusterClusterVersionKeyName):
				r.source.Version = string(versionText.Find(value))
			}
			return nil
		}
	}
	return v
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (r *fileReader) visit(bucket string) (v boltfile.Visitor) {
	take := func(_, _ []byte) error { return nil }
	switch bucket {
	case schema.Key.String():
		v.Leaf = func(bytes int64) { r.newLeaf = bytes }
		take = r.change
	case schema.Lease.String():
		take = r.lease
	case schema.Alarm.String():
		take = r.alarm
	}
	r.checksum = crc32.Update(r.checksum, castagnoli, []byte(bucket))
	v.Record = func(key, value []byte) error {
		r.checksum = crc32.Update(crc32.Update(r.checksum, castagnoli, key), castagnoli, value)
		r.source.File.Records++
		return take(key, value)
	}
	return v
}

func (r *fileReader) change(key, value []byte) error {
	change, err := boltfile.ReadChange(key, value)
	bytes, l := boltfile.HeaderSize+len(key)+len(value), &r.layout
	if err != nil || bytes > int(bytesMask) || len(l.records) == math.MaxInt32 {
		return boltfile.ErrDamaged
	}
	r.source.Revision = change.Revision
	record := leafRecord(bytes)
	if r.newLeaf > 0 {
		record |= startsLeaf
		l.leaves = append(l.leaves, r.newLeaf)
		r.newLeaf = 0
	}
	if change.Deleted || len(change.Key) == 0 {
		record |= dead
	}
	l.records = append(l.records, record)
	if len(change.Key) == 0 {
		return nil
	}
	e := r.entryOf(change.Key)
	if e.live {
		l.records[e.record] |= dead
		if encodings[e.encoding].name != encrypted {
			r.groups[e.group].clearHistory++
		}
	}
	e.record = uint32(len(l.records) - 1)
	e.store(change)
	if change.Revision > r.source.File.Compacted {
		r.count(e, change)
		if r.groups[e.group].path == "leases" {
			r.clock.note(e, change)
		}
	}
	return nil
}

func (r *fileReader) lease(_, value []byte) error {
	var lease leasepb.Lease
	if proto.Unmarshal(value, &lease) != nil {
		return boltfile.ErrDamaged
	}
	r.ttls[lease.GetID()] = lease.GetTTL()
	return nil
}

func (r *fileReader) alarm(key, _ []byte) error {
	var alarm pb.AlarmMember
	if proto.Unmarshal(key, &alarm) != nil {
		return boltfile.ErrDamaged
	}
	if name, known := pb.AlarmType_name[int32(alarm.GetAlarm())]; known && !slices.Contains(r.source.Alarms, name) {
		r.source.Alarms = append(r.source.Alarms, name)
	}
	return nil
}

func (r *fileReader) visitSpan(bucket string, span *Span) (v boltfile.Visitor) {
	if bucket == schema.Key.String() {
		v.Record = func(key, value []byte) error {
			if revision, _ := boltfile.Revision(key); revision <= span.After || revision > span.Through {
				return nil
			}
			change, err := boltfile.ReadChange(key, value)
			if len(change.Key) > 0 {
				r.groups[r.entryOf(change.Key).group].timed.add(change)
			}
			return err
		}
	}
	return v
}

func (r *fileReader) space(size, inUse int64) Space {
	l, s := &r.layout, Space{Size: size, Free: size - inUse}
	s.Live, s.History = l.shares()
	s.Other = inUse - s.Live - s.History
	if len(l.leaves) == 0 {
		s.Defragmentation, s.Both = s.Free, s.Free
		return s
	}
	// What is not the bucket of keys is taken to stay as it is.
	now := (&packer{pageSize: l.pageSize, leaves: tally{int64(len(l.leaves)), s.Live + s.History}}).total()
	s.Compaction = max(now-l.compacted(), 0)
	s.Defragmentation = max(s.Free+now-repacked(l.pageSize, slices.Values(l.records)), 0)
	s.Both = max(s.Free+now-repacked(l.pageSize, alive(l.records)), 0)
	return s
}
