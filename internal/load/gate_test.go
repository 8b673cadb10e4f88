package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/gate"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// gated returns a load behind the gate, and a context that its first refusal ends.
func gated(t *testing.T, config Config) (context.Context, *Load, *loadtest.Recorder) {
	t.Helper()
	ctx, halt := context.WithCancelCause(t.Context())
	config.Gated, config.Halt = true, halt
	config.Prefix, config.FirstLease = "/guest/", 1<<40
	l, rec := connect(t, config)
	return ctx, l, rec
}

func TestEveryTaskPassesTheGate(t *testing.T) {
	for _, listEvery := range []time.Duration{0, time.Second} {
		config := Config{Compaction: time.Hour, Maintenance: true}
		for i, r := range []plan.Resource{plan.Pods, plan.Events, plan.Reports, {Path: "example.com/widgets", Cached: true}} {
			shape := plan.Shape{Resource: r, Objects: 2, Size: 100, ListEvery: listEvery}
			config.Workloads = append(config.Workloads, updates(fmt.Sprint("w", i), 0, shape))
		}
		ctx, l, _ := gated(t, config)
		for _, task := range l.servers[0].Tasks() {
			task.Do(ctx)
		}
		l.checkHealth(ctx, 0)
		testutil.Must(t, context.Cause(ctx))
	}
}

func TestWhatTheGateRefusesIsNeitherSentNorRecorded(t *testing.T) {
	ctx, l, rec := gated(t, Config{Workloads: pods(0), Guest: true})
	server := l.servers[0]
	before, err := l.Revision(ctx)
	testutil.Must(t, err)
	calls, watches := len(loadtest.Recorded[*history.Call](rec)), len(loadtest.Recorded[*history.WatchCall](rec))

	_, _, outside := server.Control.Put(t.Context(), etcdclient.Background, etcdclient.GuardedPut{Key: "/registry/pods/a", Value: []byte("v")})
	for _, err := range []error{outside, l.Compact(t.Context(), before)} {
		if _, refused := errors.AsType[*gate.Refusal](err); !refused {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	stream, err := server.Control.Watch(t.Context(), "", history.Watch{Key: "/guest/a", Fragment: true})
	testutil.Must(t, err)
	if _, err := stream.Next(); err == nil {
		t.Error("the watch was made")
	}
	stream.Close(0)

	if len(loadtest.Recorded[*history.Call](rec)) != calls || len(loadtest.Recorded[*history.WatchCall](rec)) != watches {
		t.Error("a request is in the history")
	}
	if after, err := l.Revision(t.Context()); err != nil || after != before {
		t.Errorf("the revision went from %d to %d: %v", before, after, err)
	}
	if cause := context.Cause(ctx); cause == nil || !strings.Contains(cause.Error(), "outside the run's prefix") {
		t.Errorf("the run is halted by %v", cause)
	}
}
