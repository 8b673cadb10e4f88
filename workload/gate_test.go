package workload

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/gate"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// everyOption has each setting of each type in use, and each word of an enum.
func everyOption() []Settings {
	const ms = time.Millisecond
	fast, closed := steady(30), Pace{Max: true}
	all := []Settings{
		&podChurnSettings{Pods: 2, Size: 2943, Rate: closed, Clients: 1},
		&eventStormSettings{
			Rate: closed, Clients: 1, TTL: time.Second, Size: 650, Bumps: 0.5, Events: 3, LeaseObjects: 1,
		},
		&eventStormSettings{
			Rate: fast, TTL: time.Minute, Size: 650, Bumps: 0.5, Sources: 2, SpamBurst: 3,
			SpamRefill: 100 * ms, LeaseReuse: time.Second,
		},
		&heartbeatSettings{Nodes: 3, Interval: 100 * ms, Grace: time.Minute, Rate: closed, Clients: 1},
		&reportFloodSettings{
			Reports: 2, Size: 1000, Rate: fast, Creates: 0.5, MaxReports: 6, Large: 0.5, LargeSize: 5000, Split: 2000,
		},
		&reportFloodSettings{Reports: 2, Size: 1000, Rate: closed, Clients: 1},
		&listStormSettings{Resource: "pods", Rate: closed, Clients: 1, Size: 100},
		&listStormSettings{Resource: "pods", Rate: fast, Size: 100, Preloaded: "/registry/"},
		&watchFanoutSettings{Resource: "pods", Watchers: 1, Stall: ms, Objects: 1, Size: 100, Rate: closed, Clients: 1},
		&electionSettings{
			Locks: 1, Candidates: 2, LeaseDuration: 300 * ms, RenewDeadline: 200 * ms, RetryPeriod: 50 * ms,
		},
		&contentionSettings{Keys: 1, Writers: 3, Rate: closed, Clients: 2, Size: 100},
		&kubernetesSettings{
			Nodes: 2, Pods: 70, Churn: steady(3), PodSize: 2943, Events: 2, EventTTL: time.Hour,
			Locks: 1, ListEvery: time.Second,
		},
		&objectsSettings{Resource: "secrets", Encoding: "encrypted", Objects: 2, Size: 100, Rate: closed, Clients: 1},
		&objectsSettings{
			Resource: "example.com/widgets", Encoding: "json", Objects: 2, Size: 100, Rate: fast, TTL: time.Minute,
		},
		&objectsSettings{
			Resource: "deployments", Encoding: "protobuf", Objects: 4,
			Sizes: []sizeClass{{100, 1, 1, 1}, {200, 1, 1, 1}}, KeySize: 80,
			Rate: fast, Creates: 0.3, Deletes: 0.3, Compacted: 2, Rewritten: 2, Removed: 2, Purged: 2,
		},
		apiMixType.Defaults(),
	}
	for resource := range resourceNamed {
		all = append(all,
			&listStormSettings{Resource: resource, Rate: steady(3), Limit: 50, Objects: 3, Size: 100},
			&watchFanoutSettings{
				Resource: resource, Watchers: 2, Slow: 0.5, Stall: 50 * ms, Objects: 2, Size: 100, Rate: steady(5),
			})
	}
	return all
}

// A new type or setting fails here until the test of the gate has it.
func TestEveryOptionIsTriedAtTheGate(t *testing.T) {
	for _, kind := range Types() {
		if (Spec{Settings: kind.Defaults()}).BeyondKubernetes() != "" {
			continue
		}
		settings := reflect.TypeOf(kind.Defaults())
		for field := range settings.Elem().Fields() {
			var used []string
			for _, s := range everyOption() {
				if reflect.TypeOf(s) != settings {
					continue
				}
				if value := reflect.ValueOf(s).Elem().FieldByIndex(field.Index); !value.IsZero() {
					used = append(used, fmt.Sprint(value))
				}
			}
			missing := len(used) == 0
			for word := range strings.FieldsFuncSeq(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
				missing = missing || !slices.Contains(used, word)
			}
			if missing {
				t.Errorf("everyOption has only %q for %s of %s", used, field.Name, kind.Name)
			}
		}
	}
}

// gated returns a load behind the gate, and a context that its first refusal ends.
func gated(t *testing.T, config Config) (context.Context, *Load, *recorder) {
	t.Helper()
	ctx, halt := context.WithCancelCause(t.Context())
	config.Gated, config.Halt = true, halt
	config.Prefix, config.FirstLease = "/guest/", 1<<40
	l, rec := connect(t, config)
	return ctx, l, rec
}

func TestEveryWorkloadPassesTheGateOrSaysSo(t *testing.T) {
	t.Parallel()
	config := Config{Duration: time.Second, Compaction: 300 * time.Millisecond, Maintenance: true}
	for i, settings := range everyOption() {
		spec := Spec{Name: fmt.Sprint("w", i), Settings: settings}
		if spec.BeyondKubernetes() == "" {
			config.Workloads = append(config.Workloads, spec)
			continue
		}
		ctx, l, rec := gated(t, Config{Workloads: []Spec{spec}, Duration: time.Minute, Guest: true})
		l.Run(ctx, rec.Now())
		if _, refused := errors.AsType[*gate.Refusal](context.Cause(ctx)); !refused {
			t.Errorf("%T %s, and yet passes the gate", settings, spec.BeyondKubernetes())
		}
		l.Close()
	}

	ctx, l, rec := gated(t, config)
	l.Run(ctx, rec.Now())
	l.Drain(ctx, 0)
	l.tasks.stop(time.Minute)
	for _, c := range l.tasksOf(0) {
		c.do(ctx)
	}
	revision, err := l.Revision(ctx)
	testutil.Must(t, err)
	_, _, err = l.Count(ctx, "m0", revision)
	testutil.Must(t, err)
	_, err = l.Delete(ctx, "w0")
	testutil.Must(t, errors.Join(err, l.ReadFinalState(ctx, []string{"m0"}), l.Compact(ctx, revision+1), context.Cause(ctx)))
}

func TestWhatTheGateRefusesIsNeitherSentNorRecorded(t *testing.T) {
	ctx, l, rec := gated(t, Config{Workloads: allFour()[:1], Guest: true})
	server := l.servers[0]
	before, err := l.Revision(ctx)
	testutil.Must(t, err)
	calls, watches := len(recorded[*history.Call](rec)), len(recorded[*history.WatchCall](rec))

	outside := l.newEtcdStore(server, pods, background, nil)
	outside.dir = "/registry/pods/"
	for _, err := range []error{outside.create(t.Context(), &object{name: "a"}, 100), l.Compact(t.Context(), before)} {
		if _, refused := errors.AsType[*gate.Refusal](err); !refused {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	stream, err := server.control.Watch(t.Context(), "", history.Watch{Key: "/guest/a", Fragment: true})
	testutil.Must(t, err)
	if _, err := stream.Next(); err == nil {
		t.Error("the watch was made")
	}
	stream.Close(0)

	if len(recorded[*history.Call](rec)) != calls || len(recorded[*history.WatchCall](rec)) != watches {
		t.Error("a request is in the history")
	}
	if after, err := l.Revision(t.Context()); err != nil || after != before {
		t.Errorf("the revision went from %d to %d: %v", before, after, err)
	}
	if cause := context.Cause(ctx); cause == nil || !strings.Contains(cause.Error(), "outside the run's prefix") {
		t.Errorf("the run is halted by %v", cause)
	}
}
