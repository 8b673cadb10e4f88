package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// A block is written when it is this large or this old. The age bounds what a
	// kill of the harness loses.
	blockSize = 256 << 10
	blockAge  = 100 * time.Millisecond
	// maxPending bounds memory when the disk cannot keep up: Append then waits.
	maxPending = 32 << 20
)

// Writer streams a history to a file in bounded memory. It is a Recorder.
type Writer struct {
	out     io.Writer
	packer  *zstd.Encoder
	started time.Time
	stalled atomic.Int64

	wake chan struct{}
	done chan struct{}

	mu      sync.Mutex
	drained sync.Cond
	codec   codec
	closed  bool
	err     error
}

// NewWriter starts a history with the given header. Its clock counts from
// header.Started, which should come from time.Now so that it is monotonic. The
// caller must call Close, and closes out itself.
func NewWriter(out io.Writer, header *Header) (*Writer, error) {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(blockSize))
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(out, "%s%d\n", magic, formatVersion); err != nil {
		return nil, fmt.Errorf("write the history: %w", err)
	}
	w := &Writer{
		out: out, packer: packer, started: header.Started,
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	w.drained.L = &w.mu
	w.Append(header)
	w.nudge()
	go w.flush()
	return w, nil
}

// Now reads the history's clock.
func (w *Writer) Now() time.Duration { return time.Since(w.started) }

// Append adds a record, and does not keep it. After an error, which Err and Close
// return, or after Close, it drops the record, so that the file stays a prefix of
// what happened.
func (w *Writer) Append(r Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.codec.buf) > maxPending && w.err == nil {
		w.drained.Wait()
	}
	if w.closed || w.err != nil {
		return
	}
	before := len(w.codec.buf)
	w.codec.buf = append(w.codec.buf, byte(r.tag()))
	err := w.codec.record(r)
	if err == nil && w.codec.bad {
		err = errors.New("a request must have exactly one field set, and bounded nesting")
	}
	if err != nil {
		w.codec.buf = w.codec.buf[:before]
		w.err = fmt.Errorf("record %T in the history: %w", r, err)
	}
	if len(w.codec.buf) >= blockSize {
		w.nudge()
	}
}

// Stalled is how long Append has been held up by a slow file.
func (w *Writer) Stalled() time.Duration { return time.Duration(w.stalled.Load()) }

// Err returns the error that ended the recording, if there was one.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Close writes what is pending, and returns the first error of the recording.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.nudge()
	<-w.done
	return w.Err()
}

func (w *Writer) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// flush packs and writes blocks, off the path of the load, until Close.
func (w *Writer) flush() {
	defer close(w.done)
	tick := time.NewTicker(blockAge)
	defer tick.Stop()
	var records, block []byte
	for {
		select {
		case <-tick.C:
		case <-w.wake:
		}
		w.mu.Lock()
		records, w.codec.buf = w.codec.buf, records[:0]
		closed := w.closed
		w.drained.Broadcast()
		w.mu.Unlock()

		if len(records) > 0 {
			begun := time.Now()
			block = w.pack(block[:0], records)
			_, err := w.out.Write(block)
			if !w.wrote(time.Since(begun), err) {
				return
			}
		}
		if closed {
			return
		}
	}
}

func (w *Writer) pack(block, records []byte) []byte {
	block = w.packer.EncodeAll(records, append(block, make([]byte, blockHeadSize)...))
	data := block[blockHeadSize:]
	binary.LittleEndian.PutUint32(block, uint32(len(data)))
	binary.LittleEndian.PutUint32(block[4:], checksum(block[:4]))
	binary.LittleEndian.PutUint32(block[8:], checksum(data))
	return block
}

// wrote notes how a write went, and reports whether to go on.
func (w *Writer) wrote(took time.Duration, err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.codec.buf) > maxPending {
		// The queue filled during this write, so at most all of it was a stall.
		w.stalled.Add(int64(took))
	}
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("write the history: %w", err)
		w.drained.Broadcast()
	}
	return err == nil
}
