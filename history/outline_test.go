package history_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/history"
)

func saved(t *testing.T, file []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), history.FileName)
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func uncounted(int64) {}

func trafficIn(t *testing.T, outline history.Records) (all []history.Traffic, records int) {
	t.Helper()
	for record, err := range outline {
		if err != nil {
			t.Fatal(err)
		}
		if traffic, found := record.(*history.Traffic); found {
			all = append(all, *traffic)
			records += traffic.Records
		} else {
			records++
		}
	}
	return all, records
}

func outlineOf(records []history.Record) history.Records {
	return func(yield func(history.Record, error) bool) {
		o := history.NewOutliner(func(record history.Record) bool { return yield(record, nil) })
		for _, record := range records {
			if !o.Add(record) {
				return
			}
		}
		o.Flush()
	}
}

func TestOutlineStandsForEveryRecord(t *testing.T) {
	records := randomRecords(4, 500)
	if _, count := trafficIn(t, outlineOf(records)); count != len(records) {
		t.Errorf("it stands for %d of %d records", count, len(records))
	}
}

func TestDigestTellsHistoriesApart(t *testing.T) {
	digestOf := func(file []byte) string {
		digest, err := history.Digest(saved(t, file))
		if err != nil {
			t.Fatal(err)
		}
		return digest
	}
	ending := func(text string) []byte {
		return inBlocks(t, []history.Record{&history.Header{}, &history.Notice{Text: text}})
	}
	file, other := ending("a"), ending("b")
	if own := digestOf(file); own != digestOf(file) || own == digestOf(file[:len(file)-1]) ||
		own == digestOf(other) || len(other) != len(file) {
		t.Errorf("files of %d and %d bytes have the digests %s and %s", len(file), len(other), own, digestOf(other))
	}
}

func TestOutlineLeavesOutTheEventsOfSlowWatches(t *testing.T) {
	event := func(stream uint64, revision int64) history.Record {
		kv := history.KeyValue{ModRevision: revision}
		return &history.WatchAnswer{Stream: stream, Events: []history.Event{{KV: kv}}}
	}
	records := []history.Record{
		&history.Header{}, &history.WatchCall{Stream: 1, Slow: true, Create: &history.Watch{}},
		event(2, 9), event(1, 3), event(2, 7),
	}
	got, _ := trafficIn(t, outlineOf(records))
	if want := []history.Traffic{{Records: 4, OldestEvent: 7}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSharedReadersAreIndependent(t *testing.T) {
	want := randomRecords(5, 200)
	// More calls than the decoder may run ahead by.
	for id := range uint64(100_000) {
		want = append(want, &history.Call{ID: id, Request: history.Request{Grant: &history.Grant{TTL: int64(id)}}})
	}
	whole := func(records history.Records) {
		n := 0
		for record, err := range records {
			call, isCall := record.(*history.Call)
			if err != nil || n > 200 && (!isCall || call.Request.Grant.TTL != int64(n-201)) ||
				n <= 200 && diff(want[n], record) != "" {
				t.Errorf("record %d is %+v, with %v", n, record, err)
				return
			}
			n++
		}
		if n != len(want) {
			t.Errorf("a pass gave %d of %d records", n, len(want))
		}
	}
	startsAnew := func(records history.Records) {
		records(func(history.Record, error) bool { return false })
		whole(records)
	}
	history.Share(saved(t, encode(t, want)), uncounted, whole, startsAnew, func(history.Records) {})
}

func TestEveryReaderHearsOfDamage(t *testing.T) {
	file := bytes.Clone(inBlocks(t, randomRecords(6, 3)))
	file[len(file)-1] ^= 1
	path := saved(t, file)
	reader := func(records history.Records) {
		var last error
		for _, last = range records {
			continue
		}
		if !errors.Is(last, history.ErrDamaged) {
			t.Errorf("the error is %v", last)
		}
	}
	history.Share(path, uncounted, reader, reader)
}
