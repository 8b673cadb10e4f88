package workload

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync/atomic"
)

// values makes the bytes of objects. No two of its values are equal, so a value
// that is read names the write that it came from.
type values struct {
	// filler is random text, which a compressing file system cannot make vanish.
	filler []byte
	stamps atomic.Uint64
}

// fillerSlack is how many different starts a value's filler can have.
const fillerSlack = 1 << 16

func newValues(largest int) *values {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	v := &values{filler: make([]byte, largest+fillerSlack)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(v.filler)
	for i, b := range v.filler {
		v.filler[i] = letters[int(b)%len(letters)]
	}
	return v
}

// encode appends a new value of the given size, framed as the API server frames
// the resource. A size too small for the frame and the stamp is exceeded.
func (v *values) encode(buf []byte, r resource, size int) []byte {
	head, middle, tail := "k8s\x00", "", ""
	if r.custom {
		head, middle, tail = `{"stamp":"`, `","data":"`, "\"}\n"
	}
	stamp := v.stamps.Add(1)
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], stamp)

	start := len(buf)
	buf = append(hex.AppendEncode(append(buf, head...), raw[:]), middle...)
	fill := max(0, size-(len(buf)-start)-len(tail))
	return append(append(buf, v.filler[stamp*7919%fillerSlack:][:fill]...), tail...)
}
