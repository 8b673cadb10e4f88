package history

import (
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/cespare/xxhash/v2"
)

// dictionarySlots bounds the memory that repeated strings take. It is part of
// the format.
const dictionarySlots = 1 << 14

// codec reads or writes the binary form of records. Each type has one method
// that lists its fields for both directions, so the two cannot drift apart.
type codec struct {
	reading bool
	buf     []byte
	// pos and bad apply to reading. After the first error every field reads as zero.
	pos int
	bad bool

	// Times and call IDs are stored as differences from the one before.
	lastTime time.Duration
	lastCall uint64
	// dictionary holds the last string seen in each slot of a hash table. A
	// string that is still there is stored as its slot.
	dictionary [dictionarySlots]string

	depth int
	arena arena
}

func (c *codec) uint(v *uint64) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, *v)
		return
	}
	*v = c.readUint()
}

func (c *codec) readUint() uint64 {
	if pos := c.pos; pos < len(c.buf) && c.buf[pos] < 0x80 {
		c.pos++
		return uint64(c.buf[pos])
	}
	return c.readLongUint()
}

func (c *codec) readLongUint() uint64 {
	rest := c.buf[c.pos:]
	if len(rest) >= 8 {
		// A number of up to eight bytes is put together without a branch for each.
		word := binary.LittleEndian.Uint64(rest)
		if ends := ^word & 0x8080808080808080; ends != 0 {
			c.pos += bits.TrailingZeros64(ends)/8 + 1
			word &= ends ^ (ends - 1)
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			return word&0x000000000fffffff | word&0x0fffffff00000000>>4
		}
	}
	x, n := binary.Uvarint(rest)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.pos += n
	return x
}

func (c *codec) fail() {
	c.bad = true
	c.pos = len(c.buf)
}

func (c *codec) int(v *int64) {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, *v)
		return
	}
	// Most numbers have one byte, and are not worth another call.
	var zigzag uint64
	if pos := c.pos; pos < len(c.buf) && c.buf[pos] < 0x80 {
		zigzag = uint64(c.buf[pos])
		c.pos++
	} else {
		zigzag = c.readLongUint()
	}
	*v = int64(zigzag>>1) ^ -int64(zigzag&1)
}

// flags packs booleans into one number.
func (c *codec) flags(flags ...*bool) {
	if c.reading {
		// What is read into starts out zero.
		for set := c.readUint() & (1<<len(flags) - 1); set != 0; set &= set - 1 {
			*flags[bits.TrailingZeros64(set)] = true
		}
		return
	}
	var set uint64
	for i, f := range flags {
		if *f {
			set |= 1 << i
		}
	}
	c.uint(&set)
}

func (c *codec) time(t *time.Duration) {
	c.offset(t, c.lastTime)
	c.lastTime = *t
}

func (c *codec) offset(t *time.Duration, base time.Duration) {
	delta := int64(*t - base)
	c.int(&delta)
	if c.reading {
		*t = base + time.Duration(delta)
	}
}

func (c *codec) callID(id *uint64) {
	delta := int64(*id - c.lastCall)
	c.int(&delta)
	c.lastCall += uint64(delta)
	if c.reading {
		*id = c.lastCall
	}
}

// bytes stores a length and that many bytes. What it reads aliases the block.
func (c *codec) bytes(b *[]byte) {
	n := c.length(len(*b))
	if c.reading {
		*b = c.buf[c.pos : c.pos+n]
		c.pos += n
	} else {
		c.buf = append(c.buf, *b...)
	}
}

// length stores the length of a list. Every element takes at least a byte, which
// bounds what a damaged file can make the reader allocate.
func (c *codec) length(n int) int {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(n))
		return n
	}
	v := c.readUint()
	if v > uint64(len(c.buf)-c.pos) {
		c.fail()
		return 0
	}
	return int(v)
}

// The forms of a string. Each number from firstSlot on names a slot.
const (
	emptyString = iota
	literalString
	firstSlot
)

func (c *codec) string(s *string) {
	if c.reading {
		c.readString(s)
	} else {
		c.writeString(s)
	}
}

func (c *codec) writeString(s *string) {
	if *s == "" {
		c.buf = append(c.buf, emptyString)
		return
	}
	slot := xxhash.Sum64String(*s) % dictionarySlots
	if c.dictionary[slot] == *s {
		c.buf = binary.AppendUvarint(c.buf, firstSlot+slot)
		return
	}
	c.dictionary[slot] = *s
	c.buf = binary.AppendUvarint(append(c.buf, literalString), uint64(len(*s)))
	c.buf = append(c.buf, *s...)
}

// readString fills an empty string.
func (c *codec) readString(s *string) {
	// Nearly all forms have one byte or two.
	var form uint64
	switch rest := c.buf[c.pos:]; {
	case len(rest) > 0 && rest[0] < 0x80:
		form = uint64(rest[0])
		c.pos++
	case len(rest) > 1 && rest[1] < 0x80:
		form = uint64(rest[0]&0x7f) | uint64(rest[1])<<7
		c.pos += 2
	default:
		form = c.readLongUint()
	}
	switch {
	case form == emptyString:
	case form-firstSlot < dictionarySlots:
		*s = c.dictionary[form-firstSlot]
	case form == literalString:
		var b []byte
		c.bytes(&b)
		*s = string(b)
		c.dictionary[xxhash.Sum64(b)%dictionarySlots] = *s
	default:
		c.fail()
	}
}

func (c *codec) value(v *Value) {
	c.int(&v.Size)
	switch {
	case v.Size == 0:
	case !c.reading:
		c.buf = binary.LittleEndian.AppendUint64(c.buf, v.Hash)
	case len(c.buf)-c.pos < 8:
		c.fail()
	default:
		v.Hash = binary.LittleEndian.Uint64(c.buf[c.pos:])
		c.pos += 8
	}
}

// list stores the length of *s and returns the elements to be stored or filled.
func list[T any](c *codec, s *[]T, from *slab[T]) []T {
	n := c.length(len(*s))
	if c.reading && n > 0 {
		*s = from.take(n)
	}
	return *s
}

// one returns *p, after making it if the codec is reading.
func one[T any](c *codec, p **T, from *slab[T]) *T {
	if c.reading {
		*p = &from.take(1)[0]
	}
	return *p
}

// slab hands out zeroed elements, and can take them all back for reuse.
type slab[T any] struct {
	items []T
	used  int
}

func (s *slab[T]) take(n int) []T {
	if s.used+n > len(s.items) {
		s.items = make([]T, max(n, 2*len(s.items), 64))
		s.used = 0
	}
	s.used += n
	return s.items[s.used-n : s.used : s.used]
}

// recycle clears them in one piece, which costs far less than one by one.
func (s *slab[T]) recycle() {
	clear(s.items[:s.used])
	s.used = 0
}

// arena holds the parts of the records that have been read.
type arena struct {
	calls        slab[Call]
	answers      slab[Answer]
	operations   slab[Operation]
	watchAnswers slab[WatchAnswer]
	requests     slab[Request]
	ranges       slab[Range]
	puts         slab[Put]
	deletes      slab[Delete]
	txns         slab[Txn]
	compares     slab[Compare]
	grants       slab[Grant]
	leases       slab[LeaseRef]
	revisions    slab[AtRevision]
	responses    slab[Response]
	kvs          slab[KeyValue]
	events       slab[Event]
}

// recycle lets later records overwrite those read so far.
func (a *arena) recycle() {
	a.calls.recycle()
	a.answers.recycle()
	a.operations.recycle()
	a.watchAnswers.recycle()
	a.requests.recycle()
	a.ranges.recycle()
	a.puts.recycle()
	a.deletes.recycle()
	a.txns.recycle()
	a.compares.recycle()
	a.grants.recycle()
	a.leases.recycle()
	a.revisions.recycle()
	a.responses.recycle()
	a.kvs.recycle()
	a.events.recycle()
}
