package history_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/etcdbench/etcdbench/history"
)

var recordTypes = []history.Record{
	&history.ControlPlane{}, &history.Probe{}, &history.Readiness{}, &history.ComponentEvent{},
	&history.Call{}, &history.Answer{}, &history.Operation{}, &history.WatchCall{}, &history.WatchAnswer{},
	&history.WatchEnd{}, &history.Header{}, &history.Cluster{}, &history.Phase{}, &history.Epoch{}, &history.Fault{},
	&history.MemberEvent{}, &history.Sample{}, &history.Usage{}, &history.Notice{}, &history.Abort{},
	&history.Leadership{}, &history.Membership{}, &history.Damage{}, &history.Restore{},
}

// randomRecords fills every field by reflection, so a field that the format does
// not store fails the round trip.
func randomRecords(seed uint64, count int) []history.Record {
	random := rand.New(rand.NewPCG(seed, 0))
	records := []history.Record{&history.Header{Started: time.Unix(1e9, 0).UTC()}}
	for range count {
		record := reflect.New(reflect.TypeOf(recordTypes[random.IntN(len(recordTypes))]).Elem())
		fill(random, record.Elem(), 0)
		records = append(records, record.Interface().(history.Record))
	}
	return records
}

func fill(random *rand.Rand, v reflect.Value, depth int) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(random.Int64N(2e9), 0).UTC()))
		return
	case history.Value:
		v.Set(reflect.ValueOf(history.Fingerprint([]byte("some value"[:random.IntN(10)]))))
		return
	case history.Request:
		field := v.Field(random.IntN(v.NumField()))
		field.Set(reflect.New(field.Type().Elem()))
		fill(random, field.Elem(), depth+1)
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(random.Uint64()) >> random.IntN(64))
	case reflect.Uint32, reflect.Uint64:
		v.SetUint(random.Uint64() >> random.IntN(64))
	case reflect.Float64:
		v.SetFloat(random.NormFloat64())
	case reflect.String:
		// Enough different strings to collide in the dictionary, and some that repeat.
		v.SetString([]string{"", "\x00", "é", strconv.Itoa(random.IntN(50_000))}[random.IntN(4)])
	case reflect.Pointer:
		if random.IntN(3) > 0 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(random, v.Elem(), depth+1)
		}
	case reflect.Slice:
		n := random.IntN(max(1, 4-depth))
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(random, v.Index(i), depth+1)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(random, field, depth)
		}
	default:
		panic("no way to fill " + v.Type().String())
	}
}

func encode(t testing.TB, records []history.Record) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := history.NewWriter(&file, records[0].(*history.Header))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range records[1:] {
		w.Append(r)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func diff[T any](want, got T) string { return cmp.Diff(want, got, cmpopts.EquateEmpty()) }

func TestEveryFieldSurvivesTheFile(t *testing.T) {
	want := randomRecords(1, 5000)
	file := encode(t, want)

	got, err := history.ReadAll(bytes.NewReader(file))
	if err != nil || len(got) != len(want) {
		t.Fatalf("ReadAll gave %d of %d records, and %v", len(got), len(want), err)
	}
	path := filepath.Join(t.TempDir(), history.FileName)
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	i := 0
	for streamed, err := range history.Open(path) {
		if err != nil {
			t.Fatal(err)
		}
		if d := diff(want[i], streamed) + diff(want[i], got[i]); d != "" {
			t.Fatalf("record %d changed:\n%s", i, d)
		}
		i++
	}
	if i != len(want) {
		t.Errorf("Open gave %d of %d records", i, len(want))
	}
}

func BenchmarkAppend(b *testing.B) {
	records := randomRecords(1, 1000)
	var calls []history.Record
	for _, r := range records {
		if _, isCall := r.(*history.Call); isCall {
			calls = append(calls, r)
		}
	}
	w, err := history.NewWriter(writerFunc(func(p []byte) (int, error) { return len(p), nil }), &history.Header{})
	if err != nil {
		b.Fatal(err)
	}
	for i := 0; b.Loop(); i++ {
		w.Append(calls[i%len(calls)])
	}
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
}
