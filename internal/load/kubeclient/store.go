package kubeclient

import (
	"cmp"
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

// A store calls a real API server. It serves one goroutine.
type store struct {
	client   *Client
	cause    etcdclient.Cause
	resource plan.Resource
	changed  int64
}

// NewStore keeps the objects of a kind.
func NewStore(c *Client, why etcdclient.Cause, r plan.Resource) plan.Store {
	return &store{client: c, cause: why, resource: r}
}

// Get reads consistently.
func (s *store) Get(ctx context.Context, o *plan.Object) (holder plan.Holder, err error) {
	c, f := s.client, kinds[s.resource]
	var revision int64
	_, err = c.call(ctx, s.cause, exchange{
		name: nameOf(o.Name), request: c.request(http.MethodGet, f.path(o.Name)).SetHeader("Accept", f.media), negative: (*callError).missing,
		recorded: history.Request{Range: &history.Range{Key: c.dialer.Dir(s.resource) + o.Name}},
		read: func(body []byte, response *history.Response) error {
			kv, found, err := c.keyValue(s.resource, body)
			_, holder = c.dialer.marks.read(found.mark)
			revision = kv.ModRevision
			response.KVs = []history.KeyValue{kv}
			return err
		},
	})
	if err == nil {
		o.Revision.Store(revision)
	}
	return holder, err
}

func (s *store) Create(ctx context.Context, o *plan.Object, size int) error {
	_, err := s.put(ctx, o, size, 0, plan.Nobody)
	return err
}

func (s *store) Update(ctx context.Context, o *plan.Object, size int) error {
	for {
		revision := o.Revision.Load()
		if revision == 0 && o.Deleted.Load() {
			_, err := s.Get(ctx, o)
			return err
		}
		if stored, err := s.put(ctx, o, size, revision, plan.Nobody); stored || err != nil {
			return err
		}
		if _, err := s.Get(ctx, o); err != nil {
			return err
		}
	}
}

func (s *store) Patch(ctx context.Context, o *plan.Object, size int, edit plan.Edit) error {
	for {
		stored, err := s.patch(ctx, o, size, edit)
		if edit == plan.Bind && alreadyBound(err) {
			return nil
		}
		if stored || err != nil || o.Deleted.Load() {
			return err
		}
		if created, err := s.put(ctx, o, size, 0, plan.Nobody); created || err != nil {
			return err
		}
	}
}

func (s *store) Terminate(ctx context.Context, o *plan.Object, _ int) error {
	return s.delete(ctx, o, true)
}

func (s *store) Delete(ctx context.Context, o *plan.Object) error {
	o.Deleted.Store(true)
	return s.delete(ctx, o, false)
}

func (s *store) List(ctx context.Context, limit int64) error {
	_, err := s.client.List(ctx, s.cause, s.resource, limit)
	return err
}

func (s *store) Claim(ctx context.Context, o *plan.Object, size int, h plan.Holder) (bool, error) {
	return s.put(ctx, o, size, o.Revision.Load(), h)
}

func (s *store) Changes() int64 { return s.changed }

func (*store) Etcd() *plan.EtcdConn { return nil }

// A listing reads a resource's objects in all namespaces consistently, page by page.
type listing struct {
	resource plan.Resource
	// revision is that of all its pages, once the first has been read.
	revision int64
	// last is the highest key so far, and token asks for what follows it, if anything does.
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
			response.More = token != ""
			response.KVs = make([]history.KeyValue, len(items))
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
	l.revision = cmp.Or(l.revision, response.Revision)
	if l.token = token; response.More && l.last == before {
		return errors.New("the API server promised more objects after a page that did not move the list on")
	}
	return nil
}

// List reads all of a resource's objects, and returns the revision at which it did.
func (c *Client) List(ctx context.Context, why etcdclient.Cause, r plan.Resource, limit int64) (int64, error) {
	l := listing{resource: r}
	for more := true; more; more = l.token != "" {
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
	// Object is NAMESPACE/NAME.
	Object string
	// Size is what it should take in etcd. An object too large for it gets no payload.
	Size int
	// Holder is below 16, and can be read back.
	Holder plan.Holder
	// Scheduled has a new pod name its node.
	Scheduled bool
	// Edit is set for Patch.
	Edit plan.Edit
	// label is the Dialer's.
	label string
}

// put writes a whole object, and reports false if that is not at the given revision. From
// zero it creates one.
func (s *store) put(ctx context.Context, o *plan.Object, size int, from int64, h plan.Holder) (stored bool, err error) {
	c, f := s.client, kinds[s.resource]
	w := write{Object: o.Name, Size: size, Holder: h, Scheduled: o.Scheduled.Load(), label: c.dialer.label}
	mark := c.dialer.marks.next(w, f.bare(w))
	body, err := f.build(metaOf(w.Object, from), w, mark)
	if err != nil {
		return false, err
	}
	verb, path := http.MethodPut, f.path(w.Object)
	if from == 0 {
		verb, path = http.MethodPost, f.collection(w.Object)
	}
	x := s.guarded(o, mark, history.Equal, from)
	x.request = f.carrying(c.request(verb, path), f.media, body)
	x.negative = func(e *callError) bool { return e.conflict() || from != 0 && e.missing() }
	return s.sendWrite(ctx, o, x)
}

// patch reports false if the object is missing. Its revision is zero after Bind, whose answer has none.
func (s *store) patch(ctx context.Context, o *plan.Object, size int, edit plan.Edit) (stored bool, err error) {
	c, f := s.client, kinds[s.resource]
	w := write{Object: o.Name, Size: size, Edit: edit, label: c.dialer.label}
	mark := c.dialer.marks.next(w, f.bare(w))
	x := s.guarded(o, mark, history.Greater, 0)
	x.negative = (*callError).missing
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
		return false, err
	}
	x.request = f.carrying(c.request(verb, path), media, body)
	return s.sendWrite(ctx, o, x)
}

// alreadyBound reports whether err is the answer to a Bind of a pod that has its node,
// or is being deleted. Only the API server's words tell these from an error of etcd's,
// which it wraps in the same 409.
func alreadyBound(err error) bool {
	e, answered := errors.AsType[*callError](err)
	return answered && e.conflict() &&
		(strings.Contains(e.message, "is already assigned to node") || strings.Contains(e.message, "is being deleted"))
}

// guarded starts the exchange of a write, whose guard compares the object's revision.
func (s *store) guarded(o *plan.Object, mark string, relation history.Relation, revision int64) exchange {
	key := s.client.dialer.Dir(s.resource) + o.Name
	return exchange{
		name: nameOf(o.Name),
		recorded: history.Request{Txn: &history.Txn{
			If:   []history.Compare{{Key: key, Field: history.FieldModRevision, Relation: relation, Number: revision}},
			Then: []history.Request{{Put: &history.Put{Key: key, Value: s.client.dialer.marks.value(mark)}}},
		}},
		read: func(body []byte, response *history.Response) error {
			kv, _, err := s.client.keyValue(s.resource, body)
			response.Succeeded, response.Revision = true, kv.ModRevision
			return err
		},
	}
}

func (s *store) sendWrite(ctx context.Context, o *plan.Object, x exchange) (stored bool, err error) {
	response, err := s.client.call(ctx, s.cause, x)
	if response.Succeeded {
		o.Revision.Store(response.Revision)
		s.changed++
	}
	return response.Succeeded, err
}

// delete removes an object, if it exists. With grace, a running pod is only marked, for its
// kubelet to stop.
func (s *store) delete(ctx context.Context, o *plan.Object, grace bool) error {
	c, f := s.client, kinds[s.resource]
	request := c.request(http.MethodDelete, f.path(o.Name)).SetHeader("Accept", f.media)
	if !grace {
		request.Param("gracePeriodSeconds", "0")
	}
	response, err := c.call(ctx, s.cause, exchange{
		name: nameOf(o.Name), request: request, negative: (*callError).missing,
		recorded: history.Request{Delete: &history.Delete{Key: c.dialer.Dir(s.resource) + o.Name}},
		read: func(body []byte, response *history.Response) error {
			// Only a pod comes back. For the others the answer is a bare Status.
			if response.Count = 1; s.resource != plan.Pods {
				return nil
			}
			kv, pod, err := c.keyValue(s.resource, body)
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
	if response.Count > 0 || len(response.KVs) > 0 {
		o.Revision.Store(0)
		s.changed++
	}
	return err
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
