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

// Write is a new state for an object.
type Write struct {
	Kind Kind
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

// Put writes a whole object, and reports false if that is not at the given revision. From
// zero it creates one.
func (c *Client) Put(ctx context.Context, why etcdclient.Cause, w Write, from int64) (stored bool, revision int64, err error) {
	f := &kinds[w.Kind]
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
	return c.write(ctx, why, x)
}

// Patch makes the write's Edit, and reports false if the object is missing. The
// revision is zero after Bind, whose answer has none.
func (c *Client) Patch(ctx context.Context, why etcdclient.Cause, w Write) (stored bool, revision int64, err error) {
	f := &kinds[w.Kind]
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
	return c.write(ctx, why, x)
}

// AlreadyBound reports whether err is the answer to a Bind of a pod that has its node,
// or is being deleted. Only the API server's words tell these from an error of etcd's,
// which it wraps in the same 409.
func AlreadyBound(err error) bool {
	if err == nil {
		return false
	}
	e := classify(err)
	return e.conflict() &&
		(strings.Contains(e.message, "is already assigned to node") || strings.Contains(e.message, "is being deleted"))
}

// guarded starts the exchange of a write, whose guard compares the object's revision.
func (c *Client) guarded(w Write, mark string, relation history.Relation, revision int64) exchange {
	key := c.dialer.Dir(w.Kind) + w.Object
	return exchange{
		name: nameOf(w.Object),
		recorded: history.Request{Txn: &history.Txn{
			If:   []history.Compare{{Key: key, Field: history.FieldModRevision, Relation: relation, Number: revision}},
			Then: []history.Request{{Put: &history.Put{Key: key, Value: c.dialer.marks.value(mark)}}},
		}},
		read: func(body []byte, response *history.Response) error {
			kv, _, err := c.keyValue(w.Kind, body)
			response.Succeeded, response.Revision = true, kv.ModRevision
			return err
		},
	}
}

func (c *Client) write(ctx context.Context, why etcdclient.Cause, x exchange) (stored bool, revision int64, err error) {
	response, err := c.call(ctx, why, x)
	return response.Succeeded, response.Revision, err
}

// Delete removes an object, and reports false if it is missing. With grace, a running
// pod is only marked, for its kubelet to stop.
func (c *Client) Delete(ctx context.Context, why etcdclient.Cause, k Kind, object string, grace bool) (found bool, err error) {
	f := &kinds[k]
	request := c.request(http.MethodDelete, f.path(object)).SetHeader("Accept", f.media)
	if !grace {
		request.Param("gracePeriodSeconds", "0")
	}
	response, err := c.call(ctx, why, exchange{
		name: nameOf(object), request: request, negative: (*Error).missing,
		recorded: history.Request{Delete: &history.Delete{Key: c.dialer.Dir(k) + object}},
		read: func(body []byte, response *history.Response) error {
			// Only a pod comes back. For the others the answer is a bare Status.
			if response.Count = 1; k != Pods {
				return nil
			}
			kv, pod, err := c.keyValue(k, body)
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
