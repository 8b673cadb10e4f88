package workload

import (
	"context"
	"errors"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
)

// A source is where a watcher gets its span of keys.
type source interface {
	// list returns the revision at which it read them.
	list(ctx context.Context) (int64, error)
	// watch starts at a revision. Unless it is patient, it does not wait for a connection.
	watch(ctx context.Context, from int64, patient bool) (stream, error)
}

// A stream is one watch, which records what it gets.
type stream interface {
	Next() (*history.WatchAnswer, error)
	RequestProgress()
	Close(awaited int64)
}

type etcdSource struct {
	client *etcdclient.Client
	// cause is that of its lists, and names the workload that it belongs to, if any.
	cause etcdclient.Cause
	span  history.Watch
}

func (s etcdSource) list(ctx context.Context) (int64, error) {
	return list(ctx, s.client, s.cause, span{s.span.Key, s.span.End}, listLimit)
}

func (s etcdSource) watch(ctx context.Context, from int64, patient bool) (stream, error) {
	if !patient && !s.client.Connected() {
		return nil, errors.New("there is no connection")
	}
	s.span.Revision = from
	return s.client.Watch(ctx, s.cause.Workload, s.span)
}

// informerLimit is the page size of client-go's informers.
const informerLimit = 500

type apiSource struct {
	server *realServer
	client *kubeclient.Client
	cause  etcdclient.Cause
	kind   kubeclient.Kind
	slow   bool
	// brief reads one object in place of a list, for a watcher that only needs a revision.
	brief bool
}

func (s apiSource) list(ctx context.Context) (int64, error) {
	if !s.brief {
		return s.client.List(ctx, s.cause, s.kind, informerLimit)
	}
	first := kubeclient.Listing{Kind: s.kind}
	err := s.client.Page(ctx, s.cause, &first, 1)
	return first.Revision, err
}

func (s apiSource) watch(ctx context.Context, from int64, _ bool) (stream, error) {
	return s.client.Watch(ctx, kubeclient.Watch{Kind: s.kind, Revision: from, Workload: s.cause.Workload, Slow: s.slow}), nil
}
