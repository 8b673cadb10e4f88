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

// frame gives what the API server puts around a value of the resource.
func frame(r resource) (head, middle, tail string) {
	if r.custom {
		return `{"stamp":"`, `","data":"`, "\"}\n"
	}
	return "k8s\x00", "", ""
}

// holderOf reads the holder back from a value.
func holderOf(r resource, value []byte) holder {
	head, _, _ := frame(r)
	var raw [1]byte
	if len(value) < len(head)+2 {
		return nobody
	}
	if _, err := hex.Decode(raw[:], value[len(head):][:2]); err != nil {
		return nobody
	}
	return holder(raw[0])
}

// encode appends a new value of the given size. A size too small for the frame and
// the stamp is exceeded.
func (v *values) encode(buf []byte, r resource, size int, h holder) []byte {
	head, middle, tail := frame(r)
	stamp := v.stamps.Add(1)
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], stamp)
	raw[0] = byte(h)

	start := len(buf)
	buf = append(hex.AppendEncode(append(buf, head...), raw[:]), middle...)
	fill := max(0, size-(len(buf)-start)-len(tail))
	return append(append(buf, v.filler[stamp*7919%fillerSlack:][:fill]...), tail...)
}
