package simulation

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// watcher is both ends of a watch of all keys, which resumes as an API server's does.
type watcher struct {
	*run
	member string
	// stream is zero while no stream is open.
	stream uint64
	// next is the first revision that has not been delivered.
	next int64
	// waiting is set while a delivery is planned.
	waiting bool
}

func (w *watcher) open() {
	w.streams++
	w.stream = w.streams
	w.emit(&history.WatchCall{Time: w.now, Stream: w.stream, Client: "cache", Member: w.member,
		Create: &history.Watch{Key: Prefix, End: prefixEnd, Revision: w.next, PrevKV: true, ProgressNotify: true}})
	w.emit(&history.WatchAnswer{Time: w.now, Stream: w.stream, Created: true, Revision: w.revision})
}

func (w *watcher) wake() {
	if w.stream == 0 || w.waiting || w.next > w.revision && w.closedAt == 0 {
		return
	}
	delay := latency / 4
	if w.Cuts && w.chance(0.003) {
		delay = time.Second
	}
	w.waiting = true
	w.within(delay, func() {
		w.waiting = false
		w.deliver()
	})
}

func (w *watcher) end(reason string) {
	w.emit(&history.WatchEnd{Time: w.now, Stream: w.stream, Error: reason})
	w.stream = 0
}

func (w *watcher) deliver() {
	switch {
	case w.Cuts && w.chance(0.01):
		w.end("connection reset by peer")
		w.within(1500*time.Millisecond, w.open)
		return
	case w.next < w.compacted:
		w.emit(&history.WatchAnswer{Time: w.now, Stream: w.stream, Canceled: true, CompactRevision: w.compacted})
		w.end("")
		w.relist()
		return
	}
	var message *history.WatchAnswer
	for _, event := range w.log[w.logFrom(w.next):] {
		if event.KV.ModRevision <= w.compacted {
			event.Prev = nil
		}
		// A message holds whole revisions: mostly one.
		if message != nil && message.Revision != event.KV.ModRevision && w.chance(0.8) {
			w.emit(message)
			message = nil
		}
		if message == nil {
			message = &history.WatchAnswer{Time: w.now, Stream: w.stream}
		}
		message.Revision, message.Events = event.KV.ModRevision, append(message.Events, event)
		w.next = event.KV.ModRevision + 1
	}
	if message != nil {
		w.emit(message)
	}
	// etcd reports no progress to a watch of the future, as after a restore.
	if (w.closedAt != 0 || w.chance(0.02) || message == nil) && w.next <= w.revision+1 {
		w.emit(&history.WatchCall{Time: w.now, Stream: w.stream, Progress: true})
		w.emit(&history.WatchAnswer{Time: w.now, Stream: w.stream, Watch: -1, Revision: w.revision})
		w.next = max(w.next, w.revision+1)
	}
	if w.closedAt != 0 {
		w.end("")
	}
}

func (w *watcher) relist() {
	call := history.Call{Client: "cache", Member: w.member, Purpose: history.PurposeBackground}
	call.Request.Range = &history.Range{Key: Prefix, End: prefixEnd, Limit: 10000}
	w.list(call, func(revision int64) {
		if revision == 0 {
			w.relist()
			return
		}
		w.next = revision + 1
		w.open()
	})
}
