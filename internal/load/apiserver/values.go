package apiserver

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync/atomic"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// Values makes the bytes of objects. No two of its values are equal, so a value
// that is read names the write that it came from.
type Values struct {
	// filler is random text, or random bytes if it stands for encrypted data, which a
	// compressing file system cannot make vanish.
	filler   []byte
	envelope envelope
	stamps   atomic.Uint64
}

// fillerSlack is how many different starts a value's filler can have.
const fillerSlack = 1 << 16

// An envelope is what an encryption provider makes of a value. The zero value is none.
type envelope struct {
	prefix string
	// added counts the prefix, and what the cipher adds before it pads to blocks.
	added, block int
}

// envelopes has the providers by Kubernetes' names, each with a key named key1.
var envelopes = map[string]envelope{
	"aescbc":    {"k8s:enc:aescbc:v1:key1:", 39, 16},
	"aesgcm":    {"k8s:enc:aesgcm:v1:key1:", 51, 0},
	"secretbox": {"k8s:enc:secretbox:v1:key1:", 66, 0},
	"kms":       {"k8s:enc:kms:v2:key1:", 154, 0},
}

// size is that of a value once it is encrypted.
func (s envelope) size(plain int) int {
	if s.block > 0 {
		plain += s.block - plain%s.block
	}
	return plain + s.added
}

// NewValues makes values of up to the given size, and the servers' own, as the provider
// would encrypt them.
func NewValues(largest int, provider string) *Values {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	v := &Values{envelope: envelopes[provider]}
	v.filler = make([]byte, v.envelope.size(max(largest, identityLeaseSize))+fillerSlack)
	_, _ = rand.NewChaCha8([32]byte{}).Read(v.filler)
	if provider != "" {
		return v
	}
	for i, b := range v.filler {
		v.filler[i] = letters[int(b)%len(letters)]
	}
	return v
}

// frame gives what the API server puts around a value of the resource.
func (v *Values) frame(r plan.Resource) (head, middle, tail string) {
	switch {
	case v.envelope.prefix != "":
		return v.envelope.prefix, "", ""
	case r.Encrypted:
		return envelopes["aescbc"].prefix, "", ""
	case r.Custom:
		return `{"stamp":"`, `","data":"`, "\"}\n"
	}
	return "k8s\x00", "", ""
}

// holderOf reads the holder back from a value.
func (v *Values) holderOf(r plan.Resource, value []byte) plan.Holder {
	head, _, _ := v.frame(r)
	var raw [1]byte
	if len(value) >= len(head)+2 {
		// Text that is not hexadecimal leaves it at nobody.
		_, _ = hex.Decode(raw[:], value[len(head):][:2])
	}
	return plan.Holder(raw[0])
}

// Encode appends a new value of the given size. A size too small for the frame and
// the stamp is exceeded.
func (v *Values) Encode(buf []byte, r plan.Resource, size int, h plan.Holder) []byte {
	return v.EncodeStamped(buf, r, size, h, v.NextStamp())
}

// NextStamp gives one that no other value has.
func (v *Values) NextStamp() uint64 { return v.stamps.Add(1) }

// EncodeStamped is Encode for a value that is made more than once.
func (v *Values) EncodeStamped(buf []byte, r plan.Resource, size int, h plan.Holder, stamp uint64) []byte {
	head, middle, tail := v.frame(r)
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], stamp)
	raw[0] = byte(h)

	start := len(buf)
	buf = append(hex.AppendEncode(append(buf, head...), raw[:]), middle...)
	fill := max(0, v.envelope.size(size)-(len(buf)-start)-len(tail))
	return append(append(buf, v.Fill(stamp, fill)...), tail...)
}

// Fill gives filler for the value with a stamp.
func (v *Values) Fill(stamp uint64, length int) []byte {
	return v.filler[stamp*7919%fillerSlack:][:length]
}
