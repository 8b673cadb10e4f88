package dbfile

import (
	"context"
	"encoding/binary"
	"io"

	bolt "go.etcd.io/bbolt"
)

// bbolt's layout. A page's header, each of its elements and a bucket's header have one size.
const (
	entrySize                          = 16
	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	metaFreelistAt, metaTxIDAt         = 48, 64
	noFreelist                         = 1<<64 - 1
	// A freelist with this count has the real one in its first entry.
	longFreelist = 0xffff
)

var order = binary.NativeEndian

// A tree checks that a file's pages can be followed to an end. bbolt takes that on
// trust: a page that leads back to itself, or that claims billions more, makes it take
// memory until the process is killed.
type tree struct {
	file     io.ReaderAt
	pageSize int64
	seen     []bool
	claimed  int64
	pending  []uint64
}

// checkTree gives the bytes in use. It stands in for bbolt's own check, which can crash
// on a damaged file in a goroutine of its own.
func checkTree(ctx context.Context, file io.ReaderAt, tx *bolt.Tx) (inUse int64, err error) {
	size := int64(tx.DB().Info().PageSize)
	t := &tree{file: file, pageSize: size, seen: make([]bool, tx.Size()/size), pending: []uint64{uint64(tx.Cursor().Bucket().Root())}}
	for len(t.pending) > 0 && ctx.Err() == nil {
		id := t.pending[len(t.pending)-1]
		t.pending = t.pending[:len(t.pending)-1]
		if page := t.claim(id); page == nil || !t.soundNode(page, false) {
			return 0, errDamaged
		}
	}
	for id := range int64(2) {
		meta := bytesAt(file, id*size, metaTxIDAt+8)
		if order.Uint64(meta[metaTxIDAt:]) == uint64(tx.ID()) && !t.soundFreelist(order.Uint64(meta[metaFreelistAt:])) {
			return 0, errDamaged
		}
	}
	const metaPages = 2
	return (metaPages + t.claimed) * size, context.Cause(ctx)
}

// bytesAt gives zeros for what cannot be read, which no sound page has for a header.
func bytesAt(r io.ReaderAt, at, length int64) []byte {
	data := make([]byte, length)
	_, _ = r.ReadAt(data, at)
	return data
}

// claim gives a page with its overflow, or nil if any of it is out of range or has been seen.
func (t *tree) claim(id uint64) *io.SectionReader {
	if id < 2 || id >= uint64(len(t.seen)) {
		return nil
	}
	header := bytesAt(t.file, int64(id)*t.pageSize, entrySize)
	pages := 1 + uint64(order.Uint32(header[12:]))
	if order.Uint64(header) != id || id+pages > uint64(len(t.seen)) {
		return nil
	}
	for i := id; i < id+pages; i++ {
		if t.seen[i] {
			return nil
		}
		t.seen[i] = true
	}
	t.claimed += int64(pages)
	return io.NewSectionReader(t.file, int64(id)*t.pageSize, int64(pages)*t.pageSize)
}

func kindAndCount(page *io.SectionReader) (kind uint16, count int64) {
	header := bytesAt(page, 0, entrySize)
	return order.Uint16(header[8:]), int64(order.Uint16(header[10:]))
}

// soundNode queues the pages to which a branch or a leaf leads. An inline one lies in a
// bucket's value, and leads nowhere.
func (t *tree) soundNode(page *io.SectionReader, inline bool) bool {
	kind, count := kindAndCount(page)
	if entrySize*(1+count) > page.Size() || kind != leafPage && (kind != branchPage || count == 0 || inline) {
		return false
	}
	elements := bytesAt(page, entrySize, entrySize*count)
	for i := range count {
		element, at := elements[i*entrySize:], entrySize*(1+i)
		field := func(n int) int64 { return int64(order.Uint32(element[4*n:])) }
		if kind == branchPage {
			if t.pending = append(t.pending, order.Uint64(element[8:])); at+field(0)+field(1) > page.Size() {
				return false
			}
			continue
		}
		value, length := at+field(1)+field(2), field(3)
		if value+length > page.Size() || field(0)&bucketElement != 0 && (inline || !t.soundBucket(page, value, length)) {
			return false
		}
	}
	return true
}

func (t *tree) soundBucket(page *io.SectionReader, at, length int64) bool {
	if length < entrySize {
		return false
	}
	if root := order.Uint64(bytesAt(page, at, 8)); root != 0 {
		t.pending = append(t.pending, root)
		return true
	}
	return t.soundNode(io.NewSectionReader(page, at+entrySize, length-entrySize), true)
}

func (t *tree) soundFreelist(id uint64) bool {
	if id == noFreelist {
		return true
	}
	page := t.claim(id)
	if page == nil {
		return false
	}
	kind, short := kindAndCount(page)
	count := uint64(short)
	if short == longFreelist {
		count = order.Uint64(bytesAt(page, entrySize, 8))
	}
	return kind == freelistPage && count <= uint64(page.Size()-entrySize)/8
}
