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
	for archive := tar.NewReader(packed); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir, checkEnd(packed)
		}
		if err == nil && entry.Typeflag == tar.TypeReg {
			err = extract(root, entry.Name, archive)
		}
		if err != nil {
			return "", err
		}
	}
}

// checkEnd looks for the two blocks of zeros that end an archive. One that was cut between
// two files reads without an error.
func checkEnd(packed *os.File) error {
	const block = 512
	info, err := packed.Stat()
	if err != nil {
		return err
	}
	end := make([]byte, 2*block)
	if _, err := packed.ReadAt(end, info.Size()-2*block); err != nil || info.Size()%block != 0 || len(bytes.Trim(end, "\x00")) > 0 {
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
