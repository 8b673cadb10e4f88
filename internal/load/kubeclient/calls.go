package kubeclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// get reads an object consistently. The revision is zero if it is missing.
func (c *Client) get(ctx context.Context, why etcdclient.Cause, r plan.Resource, object string) (revision int64, holder byte, err error) {
	f := kinds[r]
	_, err = c.call(ctx, why, exchange{
		name: nameOf(object), request: c.request(http.MethodGet, f.path(object)).SetHeader("Accept", f.media), negative: (*Error).missing,
		recorded: history.Request{Range: &history.Range{Key: c.dialer.Dir(r) + object}},
		read: func(body []byte, response *history.Response) error {
			kv, found, err := c.keyValue(r, body)
			_, holder = c.dialer.marks.read(found.mark)
			revision = kv.ModRevision
			response.KVs = []history.KeyValue{kv}
			return err
		},
	})
	return revision, holder, err
}

// A listing reads a resource's objects in all namespaces consistently, page by page.
type listing struct {
	resource plan.Resource
	// revision is that of all its pages, once the first has been read.
	revision int64
	done     bool
	// last is the highest key so far, and token asks for what follows it.
	last, token string
}

// page reads up to limit more objects, or with zero all of them.
func (c *Client) page(ctx context.Context, why etcdclient.Cause, l *listing, limit int64) error {
	f, dir := kinds[l.resource], c.dialer.Dir(l.resource)
	asked := &history.Range{Key: dir, End: etcdclient.Below(dir).End, Limit: limit, Revision: l.revision}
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
			token = meta.Continue
			response.More, response.KVs = token != "", make([]history.KeyValue, len(items))
			for i, item := range items {
				if response.KVs[i], err = c.describe(l.resource, item); err != nil {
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
	if l.revision == 0 {
		l.revision = response.Revision
	}
	l.token, l.done = token, !response.More
	if !l.done && l.last == before {
		return errors.New("the API server promised more objects after a page that did not move the list on")
	}
	return nil
}

// List reads all of a resource's objects, and returns the revision at which it did.
func (c *Client) List(ctx context.Context, why etcdclient.Cause, r plan.Resource, limit int64) (int64, error) {
	l := listing{resource: r}
	for !l.done {
		if err := c.page(ctx, why, &l, limit); err != nil {
			return 0, err
		}
	}
	return l.revision, nil
}

// keyValue reads one object of an answer.
func (c *Client) keyValue(r plan.Resource, body []byte) (history.KeyValue, marked, error) {
	object, err := kinds[r].parse(body)
	if err != nil {
		return history.KeyValue{}, object, err
	}
	kv, err := c.describe(r, object)
	return kv, object, err
}

func (c *Client) describe(r plan.Resource, object marked) (history.KeyValue, error) {
	revision, err := revisionOf(object.ResourceVersion)
	latest := c.dialer.latest[r]
	for old := latest.Load(); revision > old && !latest.CompareAndSwap(old, revision); {
		old = latest.Load()
	}
	return history.KeyValue{
		Key: c.dialer.Dir(r) + object.Namespace + "/" + object.Name, ModRevision: revision, Value: c.dialer.marks.value(object.mark),
	}, err
}

// write is a new state for an object.
type write struct {
	Resource plan.Resource
	// Object is NAMESPACE/NAME.
	Object string
	// Size is what it should take in etcd. An object too large for it gets no payload.
	Size int
	// Holder is below 16, and can be read back.
	Holder byte
	// Scheduled has a new pod name its node.
	Scheduled bool
	// Edit is set for Patch.
	Edit plan.Edit
	// label is the Dialer's.
	label string
}

// put writes a whole object, and reports false if that is not at the given revision. From
// zero it creates one.
func (c *Client) put(ctx context.Context, why etcdclient.Cause, w write, from int64) (stored bool, revision int64, err error) {
	f := kinds[w.Resource]
	w.label = c.dialer.label
	mark := c.dialer.marks.next(w, f.bare(w))
	body, err := f.build(metaOf(w.Object, from), w, mark)
	if err != nil {
		return false, 0, err
	}
	verb, path := http.MethodPut, f.path(w.Object)
	if from == 0 {
		verb, path = http.MethodPost, f.collection(w.Object)
	}
	x := c.guarded(w, mark, history.Equal, from)
	x.request = f.carrying(c.request(verb, path), f.media, body)
	x.negative = func(e *Error) bool { return e.conflict() || from != 0 && e.missing() }
	return c.sendWrite(ctx, why, x)
}

// patch makes the write's Edit, and reports false if the object is missing. The
// revision is zero after Bind, whose answer has none.
func (c *Client) patch(ctx context.Context, why etcdclient.Cause, w write) (stored bool, revision int64, err error) {
	f := kinds[w.Resource]
	w.label = c.dialer.label
	mark := c.dialer.marks.next(w, f.bare(w))
	x := c.guarded(w, mark, history.Greater, 0)
	x.negative = (*Error).missing
	verb, path, media := http.MethodPatch, f.path(w.Object), string(types.StrategicMergePatchType)
	var body []byte
	switch w.Edit {
	case plan.Bind:
		verb, path, media = http.MethodPost, path+"/binding", f.media
		body, err = buildBinding(metaOf(w.Object, 0), w, mark)
		x.read = func(_ []byte, response *history.Response) error {
			response.Succeeded = true
			return nil
		}
	case plan.Bump:
		body, err = json.Marshal(eventBump{Count: 2, LastTimestamp: metav1.Now(), Message: mark})
	default:
		path += "/status"
		f = &kindInfo{media: f.media, manager: "kubelet"}
		body, err = json.Marshal(statusPatch{withMark(metav1.ObjectMeta{}, mark), podStatus(w)})
	}
	if err != nil {
		return false, 0, err
	}
	x.request = f.carrying(c.request(verb, path), media, body)
	return c.sendWrite(ctx, why, x)
}

// alreadyBound reports whether err is the answer to a Bind of a pod that has its node,
// or is being deleted. Only the API server's words tell these from an error of etcd's,
// which it wraps in the same 409.
func alreadyBound(err error) bool {
	if err == nil {
		return false
	}
	e := classify(err)
	return e.conflict() &&
		(strings.Contains(e.message, "is already assigned to node") || strings.Contains(e.message, "is being deleted"))
}

// guarded starts the exchange of a write, whose guard compares the object's revision.
func (c *Client) guarded(w write, mark string, relation history.Relation, revision int64) exchange {
	key := c.dialer.Dir(w.Resource) + w.Object
	return exchange{
		name: nameOf(w.Object),
		recorded: history.Request{Txn: &history.Txn{
			If:   []history.Compare{{Key: key, Field: history.FieldModRevision, Relation: relation, Number: revision}},
			Then: []history.Request{{Put: &history.Put{Key: key, Value: c.dialer.marks.value(mark)}}},
		}},
		read: func(body []byte, response *history.Response) error {
			kv, _, err := c.keyValue(w.Resource, body)
			response.Succeeded, response.Revision = true, kv.ModRevision
			return err
		},
	}
}

func (c *Client) sendWrite(ctx context.Context, why etcdclient.Cause, x exchange) (stored bool, revision int64, err error) {
	response, err := c.call(ctx, why, x)
	return response.Succeeded, response.Revision, err
}

// delete removes an object, and reports false if it is missing. With grace, a running
// pod is only marked, for its kubelet to stop.
func (c *Client) delete(ctx context.Context, why etcdclient.Cause, r plan.Resource, object string, grace bool) (found bool, err error) {
	f := kinds[r]
	request := c.request(http.MethodDelete, f.path(object)).SetHeader("Accept", f.media)
	if !grace {
		request.Param("gracePeriodSeconds", "0")
	}
	response, err := c.call(ctx, why, exchange{
		name: nameOf(object), request: request, negative: (*Error).missing,
		recorded: history.Request{Delete: &history.Delete{Key: c.dialer.Dir(r) + object}},
		read: func(body []byte, response *history.Response) error {
			// Only a pod comes back. For the others the answer is a bare Status.
			if response.Count = 1; r != plan.Pods {
				return nil
			}
			kv, pod, err := c.keyValue(r, body)
			if pod.ResourceVersion == "" && errors.Is(err, errNoRevision) {
				// Another call removed it between the server's two writes.
				return nil
			}
			response.Revision = kv.ModRevision
			if seconds := pod.DeletionGracePeriodSeconds; grace && seconds != nil && *seconds > 0 {
				response.Count, response.KVs = 0, []history.KeyValue{kv}
			}
			return err
		},
	})
	return response.Count > 0 || len(response.KVs) > 0, err
}

func (f *kindInfo) carrying(request *rest.Request, media string, body []byte) *rest.Request {
	return request.SetHeader("Accept", f.media).SetHeader("Content-Type", media).Param("fieldManager", f.manager).Body(body)
}

func metaOf(object string, revision int64) metav1.ObjectMeta {
	namespace, name, _ := strings.Cut(object, "/")
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	if revision != 0 {
		meta.ResourceVersion = strconv.FormatInt(revision, 10)
	}
	return meta
}
