package inspect

import (
	"bytes"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file is all that is ever read of a stored value.

// An encoding is an index of encodings.
type encoding uint8

// encodings has the starts by which values are told apart. The first that fits counts.
var encodings = [...]struct{ start, name, provider string }{
	{protobufMagic, "protobuf", ""},
	{"k8s:enc:aescbc:", encrypted, "aescbc"},
	{"k8s:enc:aesgcm:", encrypted, "aesgcm"},
	{"k8s:enc:secretbox:", encrypted, "secretbox"},
	{"k8s:enc:kms:v1:", encrypted, "kms v1"},
	{"k8s:enc:kms:v2:", encrypted, "kms v2"},
	{"k8s:enc:", encrypted, "unknown"},
	{"{", "json", ""},
	{"\xd9\xd9\xf7", "cbor", ""},
	{"", "other", ""},
}

const (
	protobufMagic = "k8s\x00"
	encrypted     = "encrypted"
)

func encodingOf(value []byte) (e encoding) {
	for !bytes.HasPrefix(value, []byte(encodings[e].start)) {
		e++
	}
	return e
}

// renewTime reads when a Lease object was renewed, if the value is one in the clear.
func renewTime(value []byte) (time.Time, bool) {
	// The envelope's raw, the Lease's spec, and its renewTime.
	stamp, isProtobuf := bytes.CutPrefix(value, []byte(protobufMagic))
	for _, number := range []protowire.Number{2, 2, 4} {
		stamp, _ = protowire.ConsumeBytes(fieldOf(stamp, number, protowire.BytesType))
	}
	seconds, _ := protowire.ConsumeVarint(fieldOf(stamp, 1, protowire.VarintType))
	nanos, _ := protowire.ConsumeVarint(fieldOf(stamp, 2, protowire.VarintType))
	const latest = 1 << 33
	return time.Unix(int64(seconds), int64(nanos)), isProtobuf && seconds > 0 && seconds < latest && nanos < 1e9
}

// fieldOf gives a message from the value of one of its fields on, or nil.
func fieldOf(message []byte, wanted protowire.Number, kind protowire.Type) []byte {
	for {
		number, found, n := protowire.ConsumeTag(message)
		if n < 0 || found == protowire.StartGroupType {
			return nil
		}
		if message = message[n:]; number == wanted && found == kind {
			return message
		}
		if n = protowire.ConsumeFieldValue(number, found, message); n < 0 {
			return nil
		}
		message = message[n:]
	}
}
