package shards

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

// This file gets a result out of a pod: the run holds it, collect packs it, and merge unpacks it.

const (
	holdPoll = 200 * time.Millisecond
	// holdGrace lets the command that released a result end before its container does.
	holdGrace = 2 * time.Second
)

// heldMarker is a file that exists while a whole result waits to be collected.
func heldMarker(dir string) string { return filepath.Clean(dir) + ".held" }

// Hold keeps the process, and so its pod, until the result is released or ctx ends.
func Hold(ctx context.Context, dir string, limit time.Duration, say func(string)) {
	if ctx.Err() != nil {
		return
	}
	if err := os.WriteFile(heldMarker(dir), nil, 0o666); err != nil {
		say("the result cannot be held: " + err.Error())
		return
	}
	defer func() { _ = os.Remove(heldMarker(dir)) }()
	say(fmt.Sprintf("holding the result for %s, or until: etcdbench collect %s --release", units.FormatDuration(limit), words.ShellQuote(dir)))
	for end := time.Now().Add(limit); time.Now().Before(end) && sleep.For(ctx, holdPoll); {
		if !resultdir.Exists(heldMarker(dir)) {
			sleep.For(ctx, holdGrace)
			return
		}
	}
}

// Release lets the run that holds a result exit.
func Release(dir string) error {
	if os.Remove(heldMarker(dir)) != nil {
		return fmt.Errorf("no run holds a result in %s, so there is none to release", dir)
	}
	return nil
}

// Collect waits up to limit for a run to save its result, and writes the directory as a tar archive.
func Collect(w io.Writer, dir string, limit time.Duration) error {
	// A pod is running a moment before its run has made the directory.
	const startUp = 5 * time.Second
	// The report is the last file that a run writes, whether or not it then holds.
	const written = 2 * time.Second
	for began := time.Now(); !resultdir.Exists(heldMarker(dir)); time.Sleep(holdPoll) {
		if last, err := os.Stat(filepath.Join(dir, report.FileName)); err == nil && time.Since(last.ModTime()).Abs() > written {
			break
		}
		if waited := time.Since(began); waited >= limit || waited >= startUp && !resultdir.Exists(dir) {
			return fmt.Errorf("no run has saved a result in %s; name the --out of a run, or raise --wait", dir)
		}
	}
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	return archive.Close()
}

// unpack gives a new directory with the plain files of an archive.
func (set *Set) unpack(file string) (dir string, err error) {
	if set.scratch == "" {
		if set.scratch, err = os.MkdirTemp("", "etcdbench-merge-"); err != nil {
			return "", err
		}
	}
	if dir, err = os.MkdirTemp(set.scratch, ""); err != nil {
		return "", err
	}
	// A root keeps every name within the directory.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	packed, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer func() { _ = packed.Close() }()
	end := &trailerReader{Reader: packed}
	for archive := tar.NewReader(end); ; {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && end.zeros < 2*512:
			err = io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return dir, nil
		case err == nil && entry.Typeflag == tar.TypeReg:
			err = extract(root, entry.Name, archive)
		}
		if err != nil {
			return "", err
		}
	}
}

// trailerReader counts the zeros that end what has been read. An archive ends with two blocks of
// them, and one that was cut between two files would otherwise read without an error.
type trailerReader struct {
	io.Reader
	zeros int
}

func (e *trailerReader) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	data := len(bytes.TrimRight(p[:n], "\x00"))
	if data > 0 {
		e.zeros = 0
	}
	e.zeros += n - data
	return n, err
}

func extract(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
