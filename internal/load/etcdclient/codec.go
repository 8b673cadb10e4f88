package etcdclient

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// An encoder is a request that writes its own wire form, of at most bound bytes.
type encoder interface {
	bound() int
	appendTo(b []byte) []byte
}

// A decoder is a reply that reads its own wire form, and does not keep it.
type decoder interface {
	decode(b []byte) error
}

// codec spares the most frequent messages the reflection and the allocations of
// the protobuf library, and leaves the rest to it. The bytes are the same.
type codec struct{ library encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

// Name is empty so that the content type stays gRPC's default.
func (codec) Name() string { return "" }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	e, ok := v.(encoder)
	if !ok {
		return c.library.Marshal(v)
	}
	size := e.bound()
	if mem.IsBelowBufferPoolingThreshold(size) {
		return mem.BufferSlice{mem.SliceBuffer(e.appendTo(make([]byte, 0, size)))}, nil
	}
	pool := mem.DefaultBufferPool()
	buf := pool.Get(size)
	*buf = e.appendTo((*buf)[:0])
	return mem.BufferSlice{mem.NewBuffer(buf, pool)}, nil
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	d, ok := v.(decoder)
	if !ok {
		return c.library.Unmarshal(data, v)
	}
	buf := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buf.Free()
	return d.decode(buf.ReadOnlyData())
}
