package boltfile

import (
	"bytes"
	"context"
	"fmt"
)

// HeaderSize is the size of a page's header, of each of its elements, and of a bucket's header.
const HeaderSize = 16

const (
	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	noFreelist                         = 1<<64 - 1
	// A freelist with this count has the real one in its first entry.
	longFreelist = 0xffff
	// maxDepth is far above that of any tree whose branches have two children.
	maxDepth = 64
)

// A Visitor gets the records of one bucket, in order. Either function may be nil.
type Visitor struct {
	// Leaf comes before the records of each leaf that has pages of its own.
	Leaf func(bytes int64)
	// Record gets parts of the file, which it must not change.
	Record func(key, value []byte) error
}

type walk struct {
	*File
	ctx     context.Context
	seen    []bool
	claimed int64
}

// A cursor is a walk's place in one bucket.
type cursor struct {
	Visitor
	// bucket is set in the root, whose records are buckets.
	bucket func(name, header []byte) error
	// last is the key so far, and floor the one that a branch says comes next at the least.
	last, floor []byte
}

// Walk checks every page that is in use, and gives their bytes. It asks visit about
// each bucket in the order of their names. A file without the buckets of etcd is foreign.
func (f *File) Walk(ctx context.Context, visit func(bucket string) Visitor) (inUse int64, err error) {
	defer recoverFault(&err)()
	w := &walk{File: f, ctx: ctx, seen: make([]bool, f.Size/f.PageSize)}
	found := map[string]bool{}
	err = w.descend(f.root, 0, &cursor{bucket: func(name, header []byte) error {
		if len(header) < HeaderSize {
			return ErrDamaged
		}
		found[string(name)] = true
		c := &cursor{Visitor: visit(string(name))}
		if root := order.Uint64(header); root != 0 {
			return w.descend(root, 0, c)
		}
		// A small bucket lies in its own record.
		return c.leaf(header[HeaderSize:])
	}})
	if err == nil && !w.soundFreelist() {
		err = ErrDamaged
	} else if err == nil && (!found["key"] || !found["meta"]) {
		err = ErrForeign
	}
	return (metaPages + w.claimed) * f.PageSize, err
}

// claim gives a page with its overflow, or nil if any of it is out of range or has been seen.
func (w *walk) claim(id uint64) []byte {
	if id < metaPages || id >= uint64(len(w.seen)) {
		return nil
	}
	page := w.data[int64(id)*w.PageSize:]
	pages := 1 + uint64(order.Uint32(page[12:]))
	if order.Uint64(page) != id || id+pages > uint64(len(w.seen)) {
		return nil
	}
	for i := id; i < id+pages; i++ {
		if w.seen[i] {
			return nil
		}
		w.seen[i] = true
	}
	w.claimed += int64(pages)
	return page[:int64(pages)*w.PageSize]
}

// elements gives a page's kind, which is zero if its elements do not fit in it.
func elements(page []byte) (kind uint16, count int) {
	if len(page) < HeaderSize {
		return 0, 0
	}
	if count = int(order.Uint16(page[10:])); HeaderSize*(1+count) > len(page) {
		return 0, 0
	}
	return order.Uint16(page[8:]), count
}

func (w *walk) descend(id uint64, depth int, c *cursor) error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	page := w.claim(id)
	kind, count := elements(page)
	if kind == leafPage {
		if c.Leaf != nil {
			c.Leaf(int64(len(page)))
		}
		return c.leaf(page)
	}
	if kind != branchPage || count == 0 || depth == maxDepth {
		return ErrDamaged
	}
	for i := range count {
		element := page[HeaderSize*(1+i):]
		at, length := int64(order.Uint32(element)), int64(order.Uint32(element[4:]))
		if at+length > int64(len(element)) {
			return ErrDamaged
		}
		// A search that follows the branches must find every key.
		if i > 0 {
			if c.floor = element[at : at+length]; bytes.Compare(c.floor, c.last) <= 0 {
				return ErrDamaged
			}
		}
		if err := w.descend(order.Uint64(element[8:]), depth+1, c); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) leaf(page []byte) (err error) {
	kind, count := elements(page)
	if kind != leafPage {
		return ErrDamaged
	}
	// end keeps records from overlapping, by which a small file could stand for a vast one.
	end := int64(HeaderSize * (1 + count))
	for i := 0; i < count && err == nil; i++ {
		element := int64(HeaderSize * (1 + i))
		field := func(n int64) int64 { return int64(order.Uint32(page[element+4*n:])) }
		start := element + field(1)
		if start < end || start+field(2)+field(3) > int64(len(page)) {
			return ErrDamaged
		}
		end = start + field(2) + field(3)
		key, value := page[start:start+field(2)], page[start+field(2):end]
		if bytes.Compare(key, c.last) <= 0 || bytes.Compare(key, c.floor) < 0 {
			return ErrDamaged
		}
		c.last, c.floor = key, nil
		switch isBucket := field(0)&bucketElement != 0; {
		case isBucket && c.bucket != nil:
			err = c.bucket(key, value)
		case isBucket:
			return fmt.Errorf("has buckets within buckets, so it %w", ErrForeign)
		case c.bucket != nil:
			return ErrDamaged
		case c.Record != nil:
			err = c.Record(key, value)
		}
	}
	return err
}

func (w *walk) soundFreelist() bool {
	if w.freelist == noFreelist {
		return true
	}
	page := w.claim(w.freelist)
	if page == nil {
		return false
	}
	count := uint64(order.Uint16(page[10:]))
	if count == longFreelist {
		count = order.Uint64(page[HeaderSize:])
	}
	return order.Uint16(page[8:]) == freelistPage && count <= uint64(len(page)-HeaderSize)/8
}
