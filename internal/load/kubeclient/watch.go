package kubeclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/framer"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/etcdbench/etcdbench/history"
)

// Watch is what to watch, and for whom.
type Watch struct {
	Kind Kind
	// Revision is the first one wanted, and is above one.
	Revision int64
	// Workload is empty for a watch that is not a workload's own. Slow says that its
	// reader stalls on purpose.
	Workload string
	Slow     bool
}

// Stream is one watch of a kind's objects in all namespaces. It serves one goroutine.
type Stream struct {
	client *Client
	Watch
	id     uint64
	ctx    context.Context
	cancel context.CancelFunc
	// frames is nil until the server has answered.
	frames  io.ReadCloser
	buf     []byte
	failure string
}

// Watch records a watch, which is sent by the first call of Next.
func (c *Client) Watch(ctx context.Context, w Watch) *Stream {
	s := &Stream{client: c, Watch: w, id: c.dialer.numbers.NextStream(), buf: make([]byte, 16<<10)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	dir := c.dialer.Dir(w.Kind)
	c.dialer.rec.Append(&history.WatchCall{
		Time: c.dialer.rec.Now(), Stream: s.id, Client: c.server.Name, Member: c.server.Member, Workload: w.Workload, Slow: w.Slow, API: true,
		Create: &history.Watch{Key: dir, End: clientv3.GetPrefixRangeEnd(dir), Revision: w.Revision, ProgressNotify: true},
	})
	return s
}

// Next waits for the server's next message.
func (s *Stream) Next() (*history.WatchAnswer, error) {
	answer := &history.WatchAnswer{Stream: s.id}
	receive := s.receive
	if s.frames == nil {
		receive = s.open
	}
	if err := receive(answer); err != nil {
		failure := classify(err)
		if failure.status == 0 {
			if s.ctx.Err() == nil {
				s.failure = failure.Error()
			}
			return nil, failure
		}
		answer.Canceled, answer.CancelReason, answer.Status = true, failure.Error(), int64(failure.status)
		if failure.status == http.StatusGone {
			answer.CompactRevision = s.Revision
		}
	}
	s.client.dialer.rec.Append(answer)
	return answer, nil
}

func (s *Stream) open(answer *history.WatchAnswer) error {
	f := &kinds[s.Kind]
	body, err := s.client.request(http.MethodGet, f.everywhere()).SetHeader("Accept", f.media).
		Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", strconv.FormatInt(s.Revision-1, 10)).
		Stream(quiet(s.ctx))
	answer.Time, answer.Created = s.client.dialer.rec.Now(), err == nil
	switch {
	case err != nil:
	case f.media == runtime.ContentTypeJSON:
		s.frames = framer.NewJSONFramedReader(body)
	default:
		s.frames = framer.NewLengthDelimitedFrameReader(body)
	}
	return err
}

func (s *Stream) receive(answer *history.WatchAnswer) error {
	frame, err := s.frame()
	answer.Time = s.client.dialer.rec.Now()
	if err != nil {
		return err
	}
	f := &kinds[s.Kind]
	var event metav1.WatchEvent
	if f.media == runtime.ContentTypeJSON {
		err = json.Unmarshal(frame, &event)
	} else {
		err = event.Unmarshal(frame)
	}
	if err != nil {
		return err
	}
	if watch.EventType(event.Type) == watch.Error {
		status, err := f.parseStatus(event.Object.Raw)
		if err != nil {
			return err
		}
		return fromStatus(status)
	}
	object, err := f.parse(event.Object.Raw)
	if err != nil {
		return err
	}
	if watch.EventType(event.Type) == watch.Bookmark {
		answer.Revision, err = revisionOf(object.ResourceVersion)
		return err
	}
	kv, err := s.client.describe(s.Kind, object)
	if err != nil {
		return err
	}
	change := history.Event{KV: kv}
	switch watch.EventType(event.Type) {
	case watch.Added:
		change.KV.Version = 1
	case watch.Deleted:
		change.Delete, change.Prev, change.KV.Value = true, &history.KeyValue{Key: kv.Key, Value: kv.Value}, history.Value{}
	case watch.Modified:
	default:
		return fmt.Errorf("a watch event has the type %q", event.Type)
	}
	answer.Revision, answer.Events, s.Revision = kv.ModRevision, []history.Event{change}, kv.ModRevision+1
	return nil
}

// frame reads one message, which is valid until the next call.
func (s *Stream) frame() ([]byte, error) {
	for filled := 0; ; {
		n, err := s.frames.Read(s.buf[filled:])
		if filled += n; !errors.Is(err, io.ErrShortBuffer) {
			return s.buf[:filled], err
		}
		s.buf = append(s.buf, make([]byte, len(s.buf))...)
	}
}

// RequestProgress does nothing: the Kubernetes API has no such request.
func (s *Stream) RequestProgress() {}

// Close ends the watch. Awaited is the revision that it failed to reach on a healthy
// cluster, or zero.
func (s *Stream) Close(awaited int64) {
	s.cancel()
	if s.frames != nil {
		_ = s.frames.Close() // It is only read.
	}
	rec := s.client.dialer.rec
	rec.Append(&history.WatchEnd{Time: rec.Now(), Stream: s.id, Error: s.failure, Awaited: awaited})
}
