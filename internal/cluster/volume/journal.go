package volume

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A journal knows enough to put each file back as it was at its last sync. It goes
// by inode, since etcd renames files, and it outlasts a process, as the page cache does.
type journal struct {
	dir string

	mu    sync.Mutex
	files map[inode]*record
}

type record struct {
	// file stays open, so that its inode cannot pass to another.
	file *os.File
	area area
	// durable is set once it has been synced.
	durable bool
	// home is the path of a WAL segment or database that settle made durable, and
	// that etcd has never synced since. With unsafe-no-fsync, etcd may delete it in
	// favour of a file that is not durable, and then the deletion is lost too.
	home string
	// end is how much of a WAL segment is synced.
	end int64
	// before holds, by offset, the synced contents of the database pages that have
	// been written since. A page of zeros is nil.
	before map[int64][]byte
}

var zeros [64 * pageSize]byte

// note takes in a call that is about to go ahead.
func (j *journal) note(c *call) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, err := j.track(c.inode, c.link(), c.area)
	switch {
	case err != nil:
		return err
	case !c.write:
		*r = record{file: r.file, area: r.area, durable: true, end: c.position}
	case r.durable:
		return r.save(c.offset, c.offset+c.length)
	}
	return nil
}

func (j *journal) track(id inode, path string, in area) (*record, error) {
	if r := j.files[id]; r != nil {
		return r, nil
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	j.forgetDeleted()
	j.files[id] = &record{file: file, area: in}
	return j.files[id], nil
}

func (j *journal) forgetDeleted() {
	for id, r := range j.files {
		if r.home == "" && r.deleted() {
			// The last close frees the file's blocks, and the member must not wait for that.
			go func() { _ = r.file.Close() }()
			delete(j.files, id)
		}
	}
}

func (r *record) deleted() bool {
	info, err := r.file.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

func (r *record) save(from, to int64) error {
	if r.before == nil {
		r.before = map[int64][]byte{}
	}
	for at := from / pageSize * pageSize; at < to; at += pageSize {
		if _, saved := r.before[at]; saved {
			continue
		}
		page := make([]byte, pageSize)
		if _, err := r.file.ReadAt(page, at); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if bytes.Equal(page, zeros[:pageSize]) {
			page = nil
		}
		r.before[at] = page
	}
	return nil
}

// walk visits the member's files. Those that a running member deletes or renames
// meanwhile are left out.
func (j *journal) walk(visit func(path string, r *record) error) error {
	return filepath.Walk(filepath.Join(j.dir, "member"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			var r *record
			if r, err = j.track(inodeOf(info), path, areaOf(j.dir, path)); err == nil {
				err = visit(path, r)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (j *journal) settle() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.walk(func(path string, r *record) (err error) {
		if r.area == walArea {
			r.end, err = dataEnd(r.file, r.end)
		}
		// The segment that etcd keeps in reserve has nothing to keep.
		r.durable = r.area != walArea || r.end > 0
		r.before = nil
		if filepath.Ext(path) == ".wal" || filepath.Base(path) == "db" {
			r.home = path
		}
		return err
	})
}

func (j *journal) drop() (dropped int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.walk(func(path string, r *record) (err error) {
		var n int64
		if r.durable {
			n, err = r.rollBack()
		} else if n, err = dataEnd(r.file, 0); err == nil {
			err = os.Remove(path)
		}
		dropped += n
		return err
	})
	for _, r := range slices.Collect(maps.Values(j.files)) {
		if err == nil && r.home != "" && r.deleted() {
			var n int64
			n, err = j.undelete(r)
			dropped += n
		}
	}
	return dropped, err
}

// undelete puts a copy of a file at its home, unless a durable one has taken that.
func (j *journal) undelete(r *record) (int64, error) {
	home := r.home
	r.home = ""
	file, err := os.OpenFile(home, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return 0, errors.Join(err, file.Close())
	}
	j.files[inodeOf(info)] = &record{file: file, area: r.area, durable: true, home: home, end: r.end}
	dropped, err := r.rollBack()
	if err == nil {
		_, err = io.Copy(file, io.NewSectionReader(r.file, 0, math.MaxInt64))
	}
	return dropped, err
}

func (r *record) rollBack() (int64, error) {
	if r.area == walArea {
		return r.dropTail()
	}
	return r.restorePages()
}

// dropTail leaves zeros, since a segment is allocated ahead of its data.
func (r *record) dropTail() (int64, error) {
	end, err := dataEnd(r.file, r.end)
	for at := r.end; at < end && err == nil; at += int64(len(zeros)) {
		_, err = r.file.WriteAt(zeros[:min(end-at, int64(len(zeros)))], at)
	}
	return end - r.end, err
}

func (r *record) restorePages() (restored int64, err error) {
	for at, page := range r.before {
		if page == nil {
			page = zeros[:pageSize]
		}
		if _, err := r.file.WriteAt(page, at); err != nil {
			return restored, err
		}
		restored += pageSize
	}
	r.before = nil
	return restored, nil
}

// dataEnd gives the offset after the last byte that is not zero, or from if there
// is none beyond it.
func dataEnd(file *os.File, from int64) (int64, error) {
	end, chunk := from, make([]byte, len(zeros))
	for at := from; ; at += int64(len(chunk)) {
		// Most of a segment is a hole, which need not be read.
		if data, err := file.Seek(at, unix.SEEK_DATA); errors.Is(err, syscall.ENXIO) {
			return end, nil
		} else if err == nil {
			at = data
		}
		n, err := file.ReadAt(chunk, at)
		if !bytes.Equal(chunk[:n], zeros[:n]) {
			end = at + int64(len(bytes.TrimRight(chunk[:n], "\x00")))
		}
		if errors.Is(err, io.EOF) {
			return end, nil
		} else if err != nil {
			return from, err
		}
	}
}

func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.files {
		_ = r.file.Close()
	}
	clear(j.files)
}
