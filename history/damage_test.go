package history_test

import (
	"bytes"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/etcdbench/etcdbench/history"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

const firstLine = "etcdbench history 1\n"

// inBlocks writes each record once the one before has reached the file.
func inBlocks(t *testing.T, records []history.Record) []byte {
	t.Helper()
	var file []byte
	written := make(chan struct{}, 2)
	w, err := history.NewWriter(writerFunc(func(p []byte) (int, error) {
		file = append(file, p...)
		written <- struct{}{}
		return len(p), nil
	}), records[0].(*history.Header))
	if err != nil {
		t.Fatal(err)
	}
	<-written
	<-written
	for _, r := range records[1:] {
		w.Append(r)
		<-written
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestCutOffFileIsAPrefix(t *testing.T) {
	want := randomRecords(2, 3)
	file := inBlocks(t, want)
	lengths := map[int]bool{}
	for size := len(firstLine); size <= len(file); size++ {
		got, err := history.ReadAll(bytes.NewReader(file[:size]))
		if err != nil {
			t.Fatalf("cut at byte %d: %v", size, err)
		}
		if d := diff(want[:len(got)], got); d != "" {
			t.Fatalf("cut at byte %d:\n%s", size, d)
		}
		lengths[len(got)] = true
	}
	if len(lengths) != len(want)+1 {
		t.Errorf("the cuts left %v records, want every number up to %d", lengths, len(want))
	}
}

func TestEveryChangedByteIsNoticed(t *testing.T) {
	file := inBlocks(t, randomRecords(3, 2))
	for i := len(firstLine); i < len(file); i++ {
		file[i] ^= 0x10
		if _, err := history.ReadAll(bytes.NewReader(file)); !errors.Is(err, history.ErrDamaged) {
			t.Fatalf("with byte %d changed, the error is %v", i, err)
		}
		file[i] ^= 0x10
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"":                           "is empty",
		`{"version": 1}`:             "not an etcdbench history",
		strings.Repeat("x", 100_000): "not an etcdbench history",
		"etcdbench history 2\n":      "version 2, and this etcdbench reads up to 1",
	} {
		if _, err := history.ReadAll(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: the error is %v, want %q", file, err, want)
		}
	}
}

func TestFullDiskIsReported(t *testing.T) {
	w, err := history.NewWriter(writerFunc(func(p []byte) (int, error) {
		if string(p) == firstLine {
			return len(p), nil
		}
		return 0, syscall.ENOSPC
	}), &history.Header{})
	if err != nil {
		t.Fatal(err)
	}
	// More than the writer ever holds: it must drop them, not wait.
	big := &history.Notice{Text: strings.Repeat("x", 1<<20)}
	for range 100 {
		w.Append(big)
	}
	if err := w.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Close returned %v", err)
	}
}

func TestMalformedRequestEndsTheRecording(t *testing.T) {
	var file bytes.Buffer
	w, err := history.NewWriter(&file, &history.Header{})
	if err != nil {
		t.Fatal(err)
	}
	w.Append(&history.Call{ID: 1})
	w.Append(&history.Phase{Name: history.PhaseDone})
	if err := w.Close(); err == nil || !strings.Contains(err.Error(), "exactly one field") {
		t.Errorf("Close returned %v", err)
	}
	if got, err := history.ReadAll(&file); err != nil || len(got) != 1 {
		t.Errorf("the file has %d records and %v, want only the header", len(got), err)
	}
}
