package kubeclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// memory is a Recorder for one goroutine.
type memory struct{ records []history.Record }

func (m *memory) Now() time.Duration      { return time.Duration(len(m.records)) }
func (m *memory) Append(r history.Record) { m.records = append(m.records, r) }

func (m *memory) lastAnswer() *history.Answer {
	answer, _ := m.records[len(m.records)-1].(*history.Answer)
	return answer
}

// serve gives a client of a server that speaks JSON, and so of Reports.
func serve(t *testing.T, handler http.HandlerFunc) (*Client, *memory) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	roots, rec := x509.NewCertPool(), new(memory)
	roots.AddCert(server.Certificate())
	dialer := NewDialer(&etcdclient.Dialer{Recorder: rec}, "/registry/", "", func(_ uint64, length int) []byte { return bytes.Repeat([]byte("x"), length) })
	c, err := dialer.Dial(Server{Name: "kube0", Endpoint: server.URL}, &tls.Config{RootCAs: roots})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c, rec
}

func status(code int, about, message string) string {
	return fmt.Sprintf(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q, "details": {"name": %q}}`, code, message, about)
}

func aReport() *plan.Object { return &plan.Object{Name: "ns/report-1"} }

func storeOf(c *Client, r plan.Resource) *store { return &store{client: c, resource: r} }

func TestEachStatusIsSentOnceAndToldApart(t *testing.T) {
	for _, c := range []struct {
		code           int
		about, message string
		outcome        history.Outcome
		text           string
		timedOut       bool
	}{
		{409, "report-1", "modified", history.Succeeded, "", false},
		{404, "report-1", "not found", history.Succeeded, "", false},
		{404, "ns", `namespaces "ns" not found`, history.Failed, `404 NotFound: namespaces "ns" not found`, false},
		{410, "", "too old", history.Failed, "410 Gone: too old", false},
		{422, "report-1", "report-1 is invalid", history.Failed, "422 UnprocessableEntity: NAME is invalid", false},
		{429, "", "try later", history.Failed, "429 TooManyRequests: try later", false},
		{500, "", "database space exceeded", history.Unknown, "500 InternalServerError: database space exceeded", false},
		{500, "", "etcdserver: request timed out", history.Unknown, "500 InternalServerError: etcdserver: request timed out", true},
		{500, "", "read tcp 127.0.0.1:51334->127.0.0.1:2379: reset", history.Unknown, "500 InternalServerError: read tcp 127.0.0.1:2379: reset", false},
		{504, "", "no time left", history.Unknown, "504 GatewayTimeout: no time left", true},
	} {
		var requests atomic.Int64
		api, rec := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(c.code)
			fmt.Fprint(w, status(c.code, c.about, c.message))
		})
		stored, err := storeOf(api, plan.Reports).put(t.Context(), aReport(), 1000, 7, plan.Nobody)
		answer := rec.lastAnswer()
		if stored || (err == nil) != (c.text == "") || TimedOut(err) != c.timedOut || requests.Load() != 1 ||
			answer.Outcome != c.outcome || answer.Error != c.text || answer.Response.Status != int64(c.code) {
			t.Errorf("%d %s: stored %v after %d requests, with the error %v and the record %+v", c.code, c.message, stored, requests.Load(), err, answer)
		}
	}
}

// The server's own timeout answers in JSON, and calls it text.
func TestStatusOfAnUndecodedAnswerIsKept(t *testing.T) {
	api, rec := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusGatewayTimeout)
		fmt.Fprint(w, status(504, "", "no time left"))
	})
	if _, err := storeOf(api, plan.Reports).put(t.Context(), aReport(), 1000, 0, plan.Nobody); !TimedOut(err) || rec.lastAnswer().Response.Status != 504 {
		t.Errorf("the error is %v, and the record %+v", err, rec.lastAnswer())
	}
}

func TestWriteWithoutAReadableAnswerIsUnknown(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"cut off":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"garbled":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{") },
		"no revision": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
	} {
		api, rec := serve(t, handler)
		if stored, err := storeOf(api, plan.Reports).put(t.Context(), aReport(), 1000, 0, plan.Nobody); stored || err == nil || rec.lastAnswer().Outcome != history.Unknown {
			t.Errorf("%s: stored %v, with the error %v and the record %+v", name, stored, err, rec.lastAnswer())
		}
	}
}

func TestServerIsToldToGiveUpFirst(t *testing.T) {
	told := make(chan string, 1)
	api, _ := serve(t, func(_ http.ResponseWriter, r *http.Request) { told <- r.URL.Query().Get("timeout") })
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	_, _ = storeOf(api, plan.Reports).Get(ctx, aReport())
	if timeout, err := time.ParseDuration(<-told); err != nil || timeout > time.Hour-500*time.Millisecond || timeout < 50*time.Minute {
		t.Errorf("the server was given %v: %v", timeout, err)
	}
}

func TestValueCoversTheStampAndThePayload(t *testing.T) {
	var stored atomic.Pointer[string]
	api, rec := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			stored.Store(new(strings.Replace(string(body), `"metadata":{`, `"metadata":{"resourceVersion":"9","uid":"added",`, 1)))
		}
		fmt.Fprint(w, *stored.Load())
	})
	reports, report := storeOf(api, plan.Reports), aReport()
	if _, err := reports.Claim(t.Context(), report, 1000, 9); report.Revision.Load() != 9 || err != nil {
		t.Fatal(report.Revision.Load(), err)
	}
	call, _ := rec.records[0].(*history.Call)
	written := call.Request.Txn.Then[0].Put
	read := func() (history.KeyValue, plan.Holder) {
		holder, err := reports.Get(t.Context(), report)
		if err != nil {
			t.Fatal(err)
		}
		return rec.lastAnswer().Response.KVs[0], holder
	}
	want := history.KeyValue{Key: "/registry/wgpolicyk8s.io/policyreports/ns/report-1", Value: written.Value, ModRevision: 9}
	if got, holder := read(); got != want || holder != 9 || written.Key != want.Key || written.Value.Size != 1000 {
		t.Errorf("read %+v of the holder %d, want %+v", got, holder, want)
	}
	stored.Store(new(strings.Replace(*stored.Load(), `x"`+"}", `y"}`, 1)))
	if got, _ := read(); got.Value == written.Value || got.Value.Size == 0 {
		t.Errorf("with a byte changed the value is %+v", got.Value)
	}
	stored.Store(new(strings.Replace(*stored.Load(), `"results":"`, `"results":"someone else's `, 1)))
	if got, _ := read(); got.Value != (history.Value{}) {
		t.Errorf("another's object has the value %+v", got.Value)
	}
}

func TestPodThatAnotherCallRemovedIsGone(t *testing.T) {
	api, rec := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		empty, _ := wrap("v1", "Pod", &corev1.Pod{})
		w.Header().Set("Content-Type", kinds[plan.Pods].media)
		_, _ = w.Write(empty)
	})
	pods := storeOf(api, plan.Pods)
	if err := pods.Delete(t.Context(), &plan.Object{Name: "ns/pod"}); pods.Changes() != 1 || err != nil || rec.lastAnswer().Response.Count != 1 {
		t.Errorf("%d changes, with the error %v and the record %+v", pods.Changes(), err, rec.lastAnswer())
	}
}

func object(name string, revision int) string {
	return fmt.Sprintf(`{"metadata": {"namespace": "ns", "name": %q, "resourceVersion": "%d"}, "results": %q}`, name, revision, strings.Repeat("z", 40<<10))
}

func TestPagesAreRecordedAsRanges(t *testing.T) {
	api, rec := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("continue") == "" {
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": "8", "continue": "on"}, "items": [%s]}`, object("a", 5))
		} else {
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": "8"}, "items": [%s]}`, object("b", 6))
		}
	})
	revision, err := api.List(t.Context(), etcdclient.Cause{}, plan.Reports, 1)
	if revision != 8 || err != nil || len(rec.records) != 4 || api.dialer.Latest(plan.Reports) != 6 {
		t.Fatal(revision, err, len(rec.records), api.dialer.Latest(plan.Reports))
	}
	const dir = "/registry/wgpolicyk8s.io/policyreports"
	second, _ := rec.records[2].(*history.Call)
	if want := (history.Range{Key: dir + "/ns/a\x00", End: dir + "0", Limit: 1, Revision: 8}); *second.Request.Range != want {
		t.Errorf("the second page is %+v, want %+v", *second.Request.Range, want)
	}
}

func TestListThatStandsStillEnds(t *testing.T) {
	api, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"metadata": {"resourceVersion": "8", "continue": "on"}, "items": [%s]}`, object("a", 5))
	})
	if _, err := api.List(t.Context(), etcdclient.Cause{}, plan.Reports, 1); err == nil {
		t.Error("an endless list succeeded")
	}
}

func TestWatchIsRecordedAsItWasSent(t *testing.T) {
	api, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("resourceVersion") != "4" {
			w.WriteHeader(http.StatusBadRequest)
		}
		for _, e := range [][2]string{
			{"ADDED", object("a", 5)}, {"MODIFIED", object("a", 6)}, {"BOOKMARK", object("", 7)}, {"DELETED", object("a", 8)}, {"ERROR", status(410, "", "too old")},
		} {
			fmt.Fprintf(w, `{"type": %q, "object": %s}`+"\n", e[0], e[1])
		}
	})
	stream, _ := Source{Client: api, Resource: plan.Reports}.Watch(t.Context(), 5, true)
	defer stream.Close(0)
	var got []string
	for answer, err := stream.Next(); err == nil; answer, err = stream.Next() {
		switch {
		case answer.Created:
			got = append(got, "created")
		case answer.Canceled:
			got = append(got, fmt.Sprint(answer.Status, " at ", answer.CompactRevision))
		case len(answer.Events) == 0:
			got = append(got, fmt.Sprint("progress ", answer.Revision))
		default:
			e := answer.Events[0]
			got = append(got, fmt.Sprint(e.KV.ModRevision, e.KV.Version, e.Delete))
		}
	}
	if want := "created; 5 1 false; 6 0 false; progress 7; 8 0 true; 410 at 9"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBindingTellsEtcdsErrorsFromItsOwn(t *testing.T) {
	const conflict = `Operation cannot be fulfilled on pods/binding "app": `
	for message, bound := range map[string]bool{
		`pod app is already assigned to node "n"`:                       true,
		"pod app is being deleted, cannot be assigned to a host":        true,
		"rpc error: code = Unavailable desc = connection reset by peer": false,
		"etcdserver: request timed out":                                 false,
	} {
		api, rec := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, status(http.StatusConflict, "app", conflict+message))
		})
		_, err := storeOf(api, plan.Pods).patch(t.Context(), &plan.Object{Name: "ns/app"}, 1000, plan.Bind)
		if err == nil || alreadyBound(err) != bound || rec.lastAnswer().Outcome != history.Unknown {
			t.Errorf("%s: the error is %v, and the record %+v", message, err, rec.lastAnswer())
		}
	}
}
