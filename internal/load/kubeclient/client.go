// Package kubeclient is the one way to a real Kubernetes API server, and records all that
// passes, as history.ControlPlane describes.
//
// It uses client-go's REST client, with neither its rate limiter nor its retries. Each call is
// recorded as the etcd request that it stands for, so that one checker judges both. A server
// rewrites what it stores, so a value is known by the one text in it that is the run's own
// (objects.go). [NewStore] puts a pattern's operations in terms of these calls.
package kubeclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// Dialer makes the clients of one history.
type Dialer struct {
	// numbers gives the calls their IDs, which those to etcd share.
	numbers         *etcdclient.Dialer
	rec             history.Recorder
	registry, label string
	marks           *marks
	// latest holds, for each resource, the highest revision that one of its objects was seen at.
	latest map[plan.Resource]*atomic.Int64
}

// NewDialer records where etcd does. The servers keep their objects below registry. The label
// is empty unless controllers run on the cluster; what must be found to be removed gets it,
// with the value "true". filler gives text of the length asked for, which may differ by the number.
func NewDialer(etcd *etcdclient.Dialer, registry, label string, filler func(number uint64, length int) []byte) *Dialer {
	d := &Dialer{
		numbers: etcd, rec: etcd.Recorder, registry: registry, label: label,
		marks: &marks{run: rand.Text()[:runDigits], filler: filler}, latest: map[plan.Resource]*atomic.Int64{},
	}
	for r := range kinds {
		d.latest[r] = new(atomic.Int64)
	}
	return d
}

// Dir starts the keys in etcd of a resource's objects.
func (d *Dialer) Dir(r plan.Resource) string { return d.registry + r.Path + "/" }

// Latest is the highest revision at which an object of the resource is known to have
// changed. An API server cannot be asked how far a watch has come, so that is the most
// that one can be awaited for.
func (d *Dialer) Latest(r plan.Resource) int64 { return d.latest[r].Load() }

// Server is an API server.
type Server struct {
	Name, Endpoint string
	// Member is the member behind it, or empty if there are several.
	Member string
}

// Client is one user's connection to one API server. It is safe for concurrent use.
type Client struct {
	dialer    *Dialer
	server    Server
	transport *http.Transport
	rest      *rest.RESTClient
}

// statusCodecs decode nothing but the Status of an error.
var statusCodecs = func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}()

// Dial prepares a client, which connects when it first sends.
func (d *Dialer) Dial(server Server, login *tls.Config) (*Client, error) {
	base, err := url.Parse(server.Endpoint)
	if err != nil {
		return nil, err
	}
	// As for the control plane's own components, there is no proxy and no compression.
	transport := &http.Transport{TLSClientConfig: login.Clone(), ForceAttemptHTTP2: true, DisableCompression: true}
	content := rest.ClientContentConfig{
		ContentType: runtime.ContentTypeJSON, GroupVersion: metav1.Unversioned,
		Negotiator: runtime.NewClientNegotiator(statusCodecs, metav1.Unversioned),
	}
	c := &Client{dialer: d, server: server, transport: transport}
	c.rest, err = rest.NewRESTClient(base, "", content, nil, &http.Client{Transport: transport})
	return c, err
}

// Close ends the connections of a client whose calls and watches have ended.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) request(verb, path string) *rest.Request {
	return c.rest.Verb(verb).AbsPath(path).MaxRetries(0).WarningHandler(rest.NoWarnings{})
}

// quiet keeps client-go's log from the terminal. The history has every error.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

// send makes one request. Its error is a *callError.
func send(ctx context.Context, request *rest.Request) (body []byte, status int, err error) {
	deadline, limited := ctx.Deadline()
	if limited {
		// The server gives up a moment before we do, so that its own answer is seen.
		left := time.Until(deadline)
		timeout := max(left-min(left/10, 500*time.Millisecond), time.Millisecond).Round(time.Millisecond)
		request.Param("timeout", timeout.String())
		deadline = deadline.Add(timeout - left)
	}
	result := request.Do(quiet(ctx)).StatusCode(&status)
	if err := result.Error(); err != nil {
		failure := classify(err)
		// At its deadline the server may break the answer off, and give no status.
		failure.gaveUp = failure.gaveUp || limited && !time.Now().Before(deadline)
		return nil, cmp.Or(failure.status, status), failure
	}
	body, _ = result.Raw()
	return body, status, nil
}

// An exchange is one call, with the means to read its answer.
type exchange struct {
	recorded history.Request
	request  *rest.Request
	// read fills in the response from the body of a success.
	read func(body []byte, response *history.Response) error
	// name is the object's. negative, if set, picks the errors that are answers.
	name     string
	negative func(*callError) bool
}

// call sends one request, between the records of its call and of its answer. Its error
// is a *callError.
func (c *Client) call(ctx context.Context, why etcdclient.Cause, x exchange) (*history.Response, error) {
	rec := c.dialer.rec
	call := history.Call{
		ID: c.dialer.numbers.NextCall(), Client: c.server.Name, Member: c.server.Member,
		Purpose: why.Purpose, Workload: why.Workload, Request: x.recorded, API: true, Time: rec.Now(),
	}
	rec.Append(&call)
	body, status, err := send(ctx, x.request)
	answer := &history.Answer{Time: rec.Now(), Call: call.ID, Outcome: history.Succeeded}
	if err == nil {
		err = x.read(body, &answer.Response)
	}
	if err != nil {
		failure := classify(err).about(x.name)
		answer.Response = history.Response{}
		err = nil
		if x.negative == nil || !x.negative(failure) {
			answer.Outcome, answer.Error = failure.outcome(), failure.Error()
			err = failure
		}
	}
	answer.Response.Status = int64(status)
	rec.Append(answer)
	return &answer.Response, err
}
