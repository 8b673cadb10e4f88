package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// recorder is a Recorder for tests. It copies the kinds of record that the load reuses.
type recorder struct {
	started time.Time
	mu      sync.Mutex
	records []history.Record
}

func (m *recorder) Now() time.Duration { return time.Since(m.started) }

func (m *recorder) Append(r history.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch reused := r.(type) {
	case *history.Call:
		call := *reused
		call.Request = copyRequest(call.Request)
		r = &call
	case *history.Answer:
		answer := *reused
		answer.Response.Responses = slices.Clone(answer.Response.Responses)
		r = &answer
	case *history.WatchAnswer:
		answer := *reused
		answer.Events = slices.Clone(answer.Events)
		for i, e := range answer.Events {
			answer.Events[i].Prev = copyOf(e.Prev)
		}
		r = &answer
	}
	m.records = append(m.records, r)
}

func copyRequest(r history.Request) history.Request {
	r.Put, r.Range, r.Txn = copyOf(r.Put), copyOf(r.Range), copyOf(r.Txn)
	if txn := r.Txn; txn != nil {
		txn.If, txn.Then, txn.Else = slices.Clone(txn.If), slices.Clone(txn.Then), slices.Clone(txn.Else)
		for _, branch := range [][]history.Request{txn.Then, txn.Else} {
			for i := range branch {
				branch[i] = copyRequest(branch[i])
			}
		}
	}
	return r
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func recorded[R history.Record](m *recorder) []R {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []R
	for _, r := range m.records {
		if r, ok := r.(R); ok {
			found = append(found, r)
		}
	}
	return found
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if !until(ctx, holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func until(ctx context.Context, holds func() bool) bool {
	for !holds() {
		if !sleep.For(ctx, 5*time.Millisecond) {
			return false
		}
	}
	return true
}

// startEtcd runs one real member in this process, and returns its endpoint.
func startEtcd(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("starts etcd")
	}
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync = t.TempDir(), true
	config.ListenClientUrls, config.ListenPeerUrls = anyPort, anyPort
	config.EnableGRPCGateway = false
	config.TickMs, config.ElectionMs = 10, 100
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	etcd, err := embed.StartEtcd(config)
	testutil.Must(t, err)
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	return "http://" + etcd.Clients[0].Addr().String()
}

// connect returns a load on a new member, with its population written.
func connect(t *testing.T, config Config) (*Load, *recorder) {
	t.Helper()
	if config.Members == nil {
		config.Members = []Member{{"m0", startEtcd(t)}}
	}
	rec := &recorder{started: time.Now()}
	l, err := Connect(config, rec)
	testutil.Must(t, err)
	t.Cleanup(l.Close)
	testutil.Must(t, l.Populate(t.Context()))
	return l, rec
}

// shapeOf names a request as the API server would send it, or says what it is.
func shapeOf(r history.Request) string {
	switch {
	case r.Grant != nil:
		return fmt.Sprint("grant ", r.Grant.TTL)
	case r.Range != nil && *r.Range == history.Range{Key: r.Range.Key, Limit: 1}:
		return "get"
	case r.Txn != nil && len(r.Txn.If) == 1 && len(r.Txn.Then) == 1:
		guard, then, otherwise := r.Txn.If[0], r.Txn.Then[0], r.Txn.Else
		guards := guard.Field == history.FieldModRevision && guard.Relation == history.Equal
		puts := guards && then.Put != nil && then.Put.Key == guard.Key && !then.Put.PrevKV
		reads := guard.Number > 0 && len(otherwise) == 1 && *otherwise[0].Range == history.Range{Key: guard.Key}
		switch {
		case puts && guard.Number == 0 && len(otherwise) == 0:
			return "create"
		case puts && reads:
			return "update"
		case guards && reads && then.Delete != nil && *then.Delete == history.Delete{Key: guard.Key}:
			return "delete"
		}
	}
	text, _ := json.Marshal(r)
	return string(text)
}
