package shards

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path"
)

// Pack writes a result folder as a tar archive.
func Pack(w io.Writer, dir string) error {
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	return archive.Close()
}

// unpack gives a new folder with the plain files of an archive.
func (set *Set) unpack(file string) (dir string, err error) {
	if set.scratch == "" {
		if set.scratch, err = os.MkdirTemp("", "etcdbench-merge-"); err != nil {
			return "", err
		}
	}
	if dir, err = os.MkdirTemp(set.scratch, ""); err != nil {
		return "", err
	}
	// A root keeps every name within the folder.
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
	end := &ending{Reader: packed}
	for archive := tar.NewReader(end); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir, end.check()
		}
		if err == nil && entry.Typeflag == tar.TypeReg {
			err = extract(root, entry.Name, archive)
		}
		if err != nil {
			return "", err
		}
	}
}

// ending counts the zeros that end what has been read. An archive ends with two blocks of
// them, and one that was cut between two files would otherwise read without an error.
type ending struct {
	io.Reader
	zeros int
}

func (e *ending) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	data := len(bytes.TrimRight(p[:n], "\x00"))
	if data > 0 {
		e.zeros = 0
	}
	e.zeros += n - data
	return n, err
}

func (e *ending) check() error {
	if e.zeros < 2*512 {
		return io.ErrUnexpectedEOF
	}
	return nil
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
