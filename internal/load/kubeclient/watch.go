package kubeclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/framer"
	kubewatch "k8s.io/apimachinery/pkg/watch"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
)

// A Source serves a watcher with a resource's objects in all namespaces.
type Source struct {
	Client *Client
	// Cause is that of its lists, and names the workload that it belongs to, if any.
	Cause    etcdclient.Cause
	Resource plan.Resource
	// Slow says that its reader stalls on purpose. Brief reads one object in place of a
	// list, for a watcher that only needs a revision.
	Slow, Brief bool
}

// List returns the revision at which it read the objects.
func (s Source) List(ctx context.Context) (int64, error) {
	if !s.Brief {
		// That is the page size of client-go's informers.
		return s.Client.List(ctx, s.Cause, s.Resource, 500)
	}
	first := listing{resource: s.Resource}
	err := s.Client.page(ctx, s.Cause, &first, 1)
	return first.revision, err
}

// A stream is one watch. It serves one goroutine.
type stream struct {
	client   *Client
	resource plan.Resource
	// next is the first revision that is still wanted.
	next   int64
	id     uint64
	ctx    context.Context
	cancel context.CancelFunc
	// frames is nil until the server has answered.
	frames  io.ReadCloser
	buf     []byte
	failure string
}

// Watch records a watch from a revision above one. The first call of Next sends it.
func (s Source) Watch(ctx context.Context, from int64, _ bool) (watch.Stream, error) {
	c := s.Client
	w := &stream{client: c, resource: s.Resource, next: from, id: c.dialer.numbers.NextStream(), buf: make([]byte, 16<<10)}
	w.ctx, w.cancel = context.WithCancel(ctx)
	keys := etcdclient.Below(c.dialer.Dir(s.Resource))
	c.dialer.rec.Append(&history.WatchCall{
		Time: c.dialer.rec.Now(), Stream: w.id, Client: c.server.Name, Member: c.server.Member,
		Workload: s.Cause.Workload, Slow: s.Slow, API: true,
		Create: &history.Watch{Key: keys.Key, End: keys.End, Revision: from, ProgressNotify: true},
	})
	return w, nil
}

// Next waits for the server's next message.
func (s *stream) Next() (*history.WatchAnswer, error) {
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
			answer.CompactRevision = s.next
		}
	}
	s.client.dialer.rec.Append(answer)
	return answer, nil
}

func (s *stream) open(answer *history.WatchAnswer) error {
	f := kinds[s.resource]
	body, err := s.client.request(http.MethodGet, f.everywhere()).SetHeader("Accept", f.media).
		Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", strconv.FormatInt(s.next-1, 10)).
		Stream(quiet(s.ctx))
	answer.Time = s.client.dialer.rec.Now()
	answer.Created = err == nil
	switch {
	case err != nil:
	case f.media == runtime.ContentTypeJSON:
		s.frames = framer.NewJSONFramedReader(body)
	default:
		s.frames = framer.NewLengthDelimitedFrameReader(body)
	}
	return err
}

func (s *stream) receive(answer *history.WatchAnswer) error {
	frame, err := s.frame()
	answer.Time = s.client.dialer.rec.Now()
	if err != nil {
		return err
	}
	f := kinds[s.resource]
	var event metav1.WatchEvent
	if f.media == runtime.ContentTypeJSON {
		err = json.Unmarshal(frame, &event)
	} else {
		err = event.Unmarshal(frame)
	}
	if err != nil {
		return err
	}
	if kubewatch.EventType(event.Type) == kubewatch.Error {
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
	if kubewatch.EventType(event.Type) == kubewatch.Bookmark {
		answer.Revision, err = revisionOf(object.ResourceVersion)
		return err
	}
	kv, err := s.client.describe(s.resource, object)
	if err != nil {
		return err
	}
	change := history.Event{KV: kv}
	switch kubewatch.EventType(event.Type) {
	case kubewatch.Added:
		change.KV.Version = 1
	case kubewatch.Deleted:
		change.Delete = true
		change.Prev = &history.KeyValue{Key: kv.Key, Value: kv.Value}
		change.KV.Value = history.Value{}
	case kubewatch.Modified:
	default:
		return fmt.Errorf("a watch event has the type %q", event.Type)
	}
	answer.Revision, answer.Events = kv.ModRevision, []history.Event{change}
	s.next = kv.ModRevision + 1
	return nil
}

// frame reads one message, which is valid until the next call.
func (s *stream) frame() ([]byte, error) {
	for filled := 0; ; {
		n, err := s.frames.Read(s.buf[filled:])
		if filled += n; !errors.Is(err, io.ErrShortBuffer) {
			return s.buf[:filled], err
		}
		s.buf = append(s.buf, make([]byte, len(s.buf))...)
	}
}

// RequestProgress does nothing: the Kubernetes API has no such request.
func (s *stream) RequestProgress() {}

// Close ends the watch. Awaited is the revision that it failed to reach on a healthy
// cluster, or zero.
func (s *stream) Close(awaited int64) {
	s.cancel()
	if s.frames != nil {
		_ = s.frames.Close() // It is only read.
	}
	rec := s.client.dialer.rec
	rec.Append(&history.WatchEnd{Time: rec.Now(), Stream: s.id, Error: s.failure, Awaited: awaited})
}
