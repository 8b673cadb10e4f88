package local

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file reads events from the members' logs, which tell of them sooner and more
// cheaply than any request.

const logPoll = 2 * time.Millisecond

// eventLines are the same from etcd 3.4 to 3.7, at the level info.
var eventLines = []struct {
	words []byte
	event control.LogEvent
}{
	{[]byte(" became leader at term "), control.Election},
	{[]byte("received and saved database snapshot"), control.RaftSnapshot},
	{[]byte("skip compaction since there is an inflight snapshot"), control.LogKept},
}

// tail is the part of a member's log that is yet to be read.
type tail struct {
	member string
	file   *os.File
	// partial is the start of a line whose end has not been written.
	partial []byte
}

// Follow implements control.Logs.
func (c *Cluster) Follow(heard func(control.LogEvent, string)) (stop func(), err error) {
	var tails []*tail
	ctx, cancel := context.WithCancel(context.Background())
	var reading sync.WaitGroup
	stop = func() {
		cancel()
		reading.Wait()
		for _, t := range tails {
			_ = t.file.Close() // It was only read.
		}
	}
	for _, m := range c.members {
		// A member that is yet to be added has no log.
		file, err := os.OpenFile(m.Log, os.O_RDONLY|os.O_CREATE, 0o666)
		if err == nil {
			tails = append(tails, &tail{member: m.Name, file: file})
			_, err = file.Seek(0, io.SeekEnd)
		}
		if err != nil {
			stop()
			return nil, errors.Join(errors.New("the members' logs cannot be read"), err)
		}
	}
	reading.Go(func() {
		buffer := make([]byte, 64<<10)
		for sleep.For(ctx, logPoll) {
			for _, t := range tails {
				t.read(buffer, heard)
			}
		}
	})
	return stop, nil
}

func (t *tail) read(buffer []byte, heard func(control.LogEvent, string)) {
	for n := len(buffer); n == len(buffer); {
		n, _ = t.file.Read(buffer) // The end of the file is only the end so far.
		t.partial = append(t.partial, buffer[:n]...)
		whole := bytes.LastIndexByte(t.partial, '\n') + 1
		for line := range bytes.Lines(t.partial[:whole]) {
			for _, a := range eventLines {
				if bytes.Contains(line, a.words) {
					heard(a.event, t.member)
				}
			}
		}
		t.partial = slices.Delete(t.partial, 0, whole)
	}
}
