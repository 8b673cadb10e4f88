package kubeclient

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/history"
)

// A mark is the one text in an object that is the run's own, and so all that the history
// knows the object by. It is a stamp that no other write has, and then a payload that
// brings the object to its size. The stamp has these parts, the numbers in hexadecimal:
const (
	runDigits    = 5
	holderDigits = 1
	sizeDigits   = 6
	numberDigits = 8
	stampLength  = runDigits + holderDigits + sizeDigits + numberDigits
)

type marks struct {
	// run tells the marks from other people's text, and from those of earlier runs.
	run    string
	filler func(number uint64, length int) []byte
	made   atomic.Uint64
}

// next gives a new mark for a write whose object has bare bytes with only a stamp in it.
func (m *marks) next(w write, bare int) string {
	number := m.made.Add(1)
	return fmt.Sprintf("%s%0*x%0*x%0*x%s", m.run, holderDigits, w.Holder, sizeDigits, max(w.Size, bare), numberDigits, number,
		m.filler(number, max(w.Size-bare, 0)))
}

// read gives zeros for a text that is no mark of this run's.
func (m *marks) read(mark string) (value history.Value, holder byte) {
	if len(mark) < stampLength || !strings.HasPrefix(mark, m.run) {
		return history.Value{}, 0
	}
	// A damaged stamp has another hash, whatever is made of its numbers.
	h, _ := strconv.ParseUint(mark[runDigits:][:holderDigits], 16, 8)
	size, _ := strconv.ParseInt(mark[runDigits+holderDigits:][:sizeDigits], 16, 64)
	return history.Value{Hash: xxhash.Sum64String(mark), Size: max(size, 1)}, byte(h)
}

func (m *marks) value(mark string) history.Value {
	value, _ := m.read(mark)
	return value
}
