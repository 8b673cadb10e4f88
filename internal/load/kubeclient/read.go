package kubeclient

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// Get reads an object consistently. The revision is zero if it is missing.
func (c *Client) Get(ctx context.Context, why etcdclient.Cause, k Kind, object string) (revision int64, holder byte, err error) {
	f := &kinds[k]
	_, err = c.call(ctx, why, exchange{
		name: nameOf(object), request: c.request(http.MethodGet, f.path(object)).SetHeader("Accept", f.media), negative: (*Error).missing,
		recorded: history.Request{Range: &history.Range{Key: c.dialer.Dir(k) + object}},
		read: func(body []byte, response *history.Response) error {
			kv, found, err := c.keyValue(k, body)
			_, holder = c.dialer.marks.read(found.mark)
			revision, response.KVs = kv.ModRevision, []history.KeyValue{kv}
			return err
		},
	})
	return revision, holder, err
}

// A Listing reads a kind's objects in all namespaces consistently, page by page.
type Listing struct {
	Kind Kind
	// Revision is that of all its pages, once the first has been read.
	Revision int64
	Done     bool
	// last is the highest key so far, and token asks for what follows it.
	last, token string
}

// Page reads up to limit more objects, or with zero all of them.
func (c *Client) Page(ctx context.Context, why etcdclient.Cause, l *Listing, limit int64) error {
	f, dir := &kinds[l.Kind], c.dialer.Dir(l.Kind)
	asked := &history.Range{Key: dir, End: clientv3.GetPrefixRangeEnd(dir), Limit: limit, Revision: l.Revision}
	request := c.request(http.MethodGet, f.everywhere()).SetHeader("Accept", f.media)
	if limit > 0 {
		request.Param("limit", strconv.FormatInt(limit, 10))
	}
	if l.token != "" {
		asked.Key = l.last + "\x00"
		request.Param("continue", l.token)
	}
	var token string
	response, err := c.call(ctx, why, exchange{
		recorded: history.Request{Range: asked}, request: request,
		read: func(body []byte, response *history.Response) error {
			meta, items, err := f.parseList(body)
			if err != nil {
				return err
			}
			token, response.More, response.KVs = meta.Continue, meta.Continue != "", make([]history.KeyValue, len(items))
			for i, item := range items {
				if response.KVs[i], err = c.describe(l.Kind, item); err != nil {
					return err
				}
			}
			response.Revision, err = revisionOf(meta.ResourceVersion)
			return err
		},
	})
	if err != nil {
		return err
	}
	before := l.last
	for _, kv := range response.KVs {
		l.last = max(l.last, kv.Key)
	}
	if l.Revision == 0 {
		l.Revision = response.Revision
	}
	if l.token, l.Done = token, !response.More; !l.Done && l.last == before {
		return errors.New("the API server promised more objects after a page that did not move the list on")
	}
	return nil
}

// List reads all of a kind's objects, and returns the revision at which it did.
func (c *Client) List(ctx context.Context, why etcdclient.Cause, k Kind, limit int64) (int64, error) {
	l := Listing{Kind: k}
	for !l.Done {
		if err := c.Page(ctx, why, &l, limit); err != nil {
			return 0, err
		}
	}
	return l.Revision, nil
}

// keyValue reads one object of an answer.
func (c *Client) keyValue(k Kind, body []byte) (history.KeyValue, marked, error) {
	object, err := kinds[k].parse(body)
	if err != nil {
		return history.KeyValue{}, object, err
	}
	kv, err := c.describe(k, object)
	return kv, object, err
}

func (c *Client) describe(k Kind, object marked) (history.KeyValue, error) {
	revision, err := revisionOf(object.ResourceVersion)
	c.dialer.latest.raise(k, revision)
	return history.KeyValue{
		Key: c.dialer.Dir(k) + object.Namespace + "/" + object.Name, ModRevision: revision, Value: c.dialer.marks.value(object.mark),
	}, err
}
