package history

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// FileName is the history's name in a result directory.
const FileName = "history.bin"

// A file is the line "etcdbench history VERSION" and then blocks. A block is its
// length, the checksum of that length, the checksum of its data (four bytes each,
// little-endian) and the data: one zstd frame of whole records. The length has a
// checksum of its own so that a damaged one is not mistaken for a cut-off file.
const (
	magic         = "etcdbench history "
	formatVersion = 1
	blockHeadSize = 12
	// maxBlockSize bounds a block, packed or not. One record may be a whole list.
	maxBlockSize = 1 << 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Records is a history as a sequence. After an error nothing follows. A record,
// with all that it points to but its strings, is valid only until the next.
type Records = iter.Seq2[Record, error]

// ErrDamaged is wrapped by the error for a file whose content has changed since it
// was written. A file that is only cut off is no error: its records just end,
// without PhaseDone.
var ErrDamaged = errors.New("the history is damaged")

// Open returns the records of a history file. Each pass reads the file anew.
func Open(path string) Records { return OpenCounting(path, func(int64) {}) }

// OpenCounting is Open, and tells add how many bytes each read of the file has taken.
func OpenCounting(path string, add func(bytes int64)) Records {
	return func(yield func(Record, error) bool) {
		if err := withFile(path, add, func(file io.Reader) error { return read(file, true, yield) }); err != nil {
			yield(nil, err)
		}
	}
}

// withFile names the file in the error of use.
func withFile(path string, add func(bytes int64), use func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := use(countingReader{file, add}); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

type countingReader struct {
	from io.Reader
	add  func(int64)
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.add(int64(n))
	return n, err
}

// ReadAll returns a whole history as records that the caller may keep and change.
func ReadAll(r io.Reader) ([]Record, error) {
	var records []Record
	err := read(r, false, func(record Record, _ error) bool {
		records = append(records, record)
		return true
	})
	return records, err
}

// Of returns a history that is held in memory as a sequence.
func Of(records []Record) Records {
	return func(yield func(Record, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	}
}

// recycleBytes is how much of a block is read into the same memory, which then fits the nearest cache.
const recycleBytes = 2 << 10

func read(file io.Reader, recycle bool, yield func(Record, error) bool) error {
	c := &codec{reading: true}
	return eachBlock(file, c, func() bool {
		for recycleAt := 0; c.pos < len(c.buf); {
			if recycle && c.pos >= recycleAt {
				c.arena.recycle()
				recycleAt = c.pos + recycleBytes
			}
			if record := c.next(); record == nil || !yield(record, nil) {
				return false
			}
		}
		return true
	})
}

// eachBlock unpacks one block after the other into c, for as long as visit reports true.
func eachBlock(file io.Reader, c *codec, visit func() bool) error {
	in := bufio.NewReader(file)
	offset, err := readVersion(in)
	if err != nil {
		return err
	}
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))
	if err != nil {
		return err
	}
	defer unpacker.Close()

	var block bytes.Buffer
	for {
		if whole, err := readBlock(in, &block); err != nil {
			return fmt.Errorf("%w, in the block at byte %d", err, offset)
		} else if !whole {
			return nil
		}
		if c.buf, err = unpacker.DecodeAll(block.Bytes(), c.buf[:0]); err != nil {
			return fmt.Errorf("%w: %w, in the block at byte %d", ErrDamaged, err, offset)
		}
		c.pos = 0
		if more := visit(); c.bad {
			return fmt.Errorf("%w: a record cannot be read, in the block at byte %d", ErrDamaged, offset)
		} else if !more {
			return nil
		}
		offset += blockHeadSize + block.Len()
	}
}

// next reads a record from a block that has not ended. If it cannot, c is bad and the record nil.
func (c *codec) next() Record {
	record := c.blank(tag(c.buf[c.pos]))
	c.pos++
	if record == nil || c.record(record) != nil || c.bad {
		c.fail()
		return nil
	}
	return record
}

// readVersion checks the first line, and returns its length.
func readVersion(in *bufio.Reader) (int, error) {
	line, err := in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return 0, err
	}
	rest, isHistory := strings.CutPrefix(string(line), magic)
	version, badNumber := strconv.Atoi(strings.TrimSuffix(rest, "\n"))
	switch {
	case len(line) == 0:
		return 0, errors.New("the history is empty")
	case !isHistory || badNumber != nil || version < 1:
		return 0, errors.New("this is not an etcdbench history")
	case version > formatVersion:
		return 0, fmt.Errorf("the history has format version %d, and this etcdbench reads up to %d; use a later etcdbench",
			version, formatVersion)
	}
	return len(line), nil
}

// readBlock reads a block's data, and reports whether the file held all of it.
func readBlock(in io.Reader, data *bytes.Buffer) (bool, error) {
	var head [blockHeadSize]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return false, unlessEOF(err)
	}
	size := binary.LittleEndian.Uint32(head[:])
	if checksum(head[:4]) != binary.LittleEndian.Uint32(head[4:]) || size > maxBlockSize {
		return false, fmt.Errorf("%w: a length fails its checksum", ErrDamaged)
	}
	data.Reset()
	if _, err := io.CopyN(data, in, int64(size)); err != nil {
		return false, unlessEOF(err)
	}
	if checksum(data.Bytes()) != binary.LittleEndian.Uint32(head[8:]) {
		return false, fmt.Errorf("%w: data fails its checksum", ErrDamaged)
	}
	return true, nil
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
