// Package loadtest has what the tests of the load and of the workloads share: a real
// member in the test's own process, a history in memory, and names for the requests
// of an API server. No source imports it.
package loadtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// Recorder keeps a history in memory. It copies the kinds of record that the load reuses.
type Recorder struct {
	started time.Time
	mu      sync.Mutex
	records []history.Record
}

// NewRecorder starts the clock.
func NewRecorder() *Recorder { return &Recorder{started: time.Now()} }

// Now is the time since then.
func (m *Recorder) Now() time.Duration { return time.Since(m.started) }

// Append keeps a record.
func (m *Recorder) Append(r history.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch reused := r.(type) {
	case *history.Call:
		r = deepCopy(reused)
	case *history.Answer:
		r = deepCopy(reused)
	case *history.WatchAnswer:
		r = deepCopy(reused)
	}
	m.records = append(m.records, r)
}

func deepCopy[T any](record *T) (copied *T) {
	text, err := json.Marshal(record)
	if err := errors.Join(err, json.Unmarshal(text, &copied)); err != nil {
		panic(err)
	}
	return copied
}

// Recorded gives the records of one type so far.
func Recorded[R history.Record](m *Recorder) []R {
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

// StartEtcd runs one real member in this process, and returns its endpoint.
func StartEtcd(t *testing.T) string {
	t.Helper()
	testutil.NeedsEtcd(t)
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = t.TempDir()
	config.UnsafeNoFsync = true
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

// ShapeOf names a request as the API server would send it, or says what it is.
func ShapeOf(r history.Request) string {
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
