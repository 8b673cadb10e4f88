package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
)

// fakeDatabases is a cluster of three, led by m0, in which a defragmentation takes a second.
type fakeDatabases struct {
	control.Clients
	began time.Time
	down  string
	// free gives the free MiB of a 10 MiB file, from the time since its defragmentation.
	free    func(member string, since time.Duration) int64
	alarms  []string
	objects int64

	mu      sync.Mutex
	cleaned map[string]time.Duration
	actions []string
	records []history.Fault
}

func (d *fakeDatabases) Now() time.Duration { return time.Since(d.began) }

func (d *fakeDatabases) Append(r history.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records = append(d.records, *r.(*history.Fault))
}

func (d *fakeDatabases) did(action string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.actions = append(d.actions, fmt.Sprint(d.Now(), " ", action))
}

func (*fakeDatabases) Leader(context.Context) (string, error)  { return "m0", nil }
func (*fakeDatabases) Revision(context.Context) (int64, error) { return 100, nil }

func (d *fakeDatabases) Status(_ context.Context, member string) (*history.Status, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if member == d.down {
		return nil, errors.New("it is down")
	}
	var free int64
	if d.free != nil {
		free = d.free(member, d.Now()-d.cleaned[member])
	}
	return &history.Status{DBSize: 10 << 20, DBInUse: (10 - free) << 20}, nil
}

func (d *fakeDatabases) Defragment(_ context.Context, member string) error {
	d.did("defrag " + member)
	time.Sleep(time.Second)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cleaned[member] = d.Now()
	return nil
}

func (d *fakeDatabases) Compact(_ context.Context, revision int64) error {
	d.did(fmt.Sprint("compact ", revision))
	return nil
}

func (d *fakeDatabases) AwaitCompaction(_ context.Context, member string, _ int64) error {
	d.did("await " + member)
	return nil
}

func (d *fakeDatabases) Disarm(_ context.Context, member string) ([]string, error) {
	d.did("disarm " + member)
	return d.alarms, nil
}

func (d *fakeDatabases) Delete(context.Context, string) (int64, error) { return d.objects, nil }

func TestMaintenance(t *testing.T) {
	rolling, watch := &defrag{Order: rollingDefrag}, &defrag{Order: rollingDefrag, Above: 0.5}
	for name, test := range map[string]struct {
		cluster          *fakeDatabases
		specs            []Spec
		actions, failure string
		took             float64
	}{
		"the leader goes last":                 {&fakeDatabases{}, []Spec{{Settings: rolling}}, "0s defrag m1, 1s defrag m2, 2s defrag m0", "", 3},
		"all at once":                          {&fakeDatabases{}, []Spec{{Settings: &defrag{Order: "together"}}}, "0s defrag m0, 0s defrag m1, 0s defrag m2", "", 1},
		"a member that is down stops the roll": {&fakeDatabases{down: "m2"}, []Spec{{Settings: rolling}}, "0s defrag m1", "m2: it is down", 0},
		"a later operation waits": {
			&fakeDatabases{alarms: []string{"NOSPACE"}}, []Spec{{Settings: rolling}, {Name: "next", At: second, Settings: &disarm{}}},
			"0s defrag m1, 1s defrag m2, 2s defrag m0, 3s disarm m0", "", 3,
		},
		"whenever it is fragmented": {
			&fakeDatabases{free: func(member string, since time.Duration) int64 {
				if member == "m2" {
					return int64(since / (600 * time.Millisecond))
				}
				return 4
			}},
			[]Spec{{Settings: watch}}, "3s defrag m2, 7s defrag m2", "", 1,
		},
		"never fragmented":    {&fakeDatabases{}, []Spec{{Settings: watch}}, "", "none had 50% of its file free", 0},
		"compact":             {&fakeDatabases{down: "m1"}, []Spec{{Settings: &compact{Keep: 10}}}, "0s await m0, 0s await m2, 0s compact 90", "", 0},
		"nothing to compact":  {&fakeDatabases{}, []Spec{{Settings: &compact{Keep: 100}}}, "", "there were only 100", 0},
		"nothing to disarm":   {&fakeDatabases{down: "m0"}, []Spec{{Settings: &disarm{}}}, "0s disarm m1", "there was no alarm", 0},
		"nothing to delete":   {&fakeDatabases{}, []Spec{{Settings: &deletion{Workload: "w"}}}, "", "w had no objects", 0},
		"something to delete": {&fakeDatabases{objects: 2}, []Spec{{Settings: &deletion{Workload: "w"}}}, "", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := test.cluster
				d.began, d.cleaned = time.Now(), map[string]time.Duration{}
				ctx, cancel := context.WithTimeout(t.Context(), 10*second)
				defer cancel()
				env := Env{Duration: 10 * second, Members: []string{"m0", "m1", "m2"}, Workloads: []string{"w"}}
				if err := Run(ctx, d, test.specs, Plan{Env: env, Clients: d}, d); err != nil {
					t.Fatal(err)
				}
				var failure string
				var took float64
				for _, r := range d.records {
					if r.Stage == history.FaultFailed {
						failure = r.Detail
					}
					for _, figure := range r.Figures {
						if figure.Metric == "took" {
							took = max(took, figure.Value)
						}
					}
				}
				slices.Sort(d.actions)
				if got := strings.Join(d.actions, ", "); got != test.actions || took != test.took {
					t.Errorf("did %q in %vs, want %q in %vs", got, took, test.actions, test.took)
				}
				if !strings.Contains(failure, test.failure) || test.failure == "" && failure != "" {
					t.Errorf("failed with %q, want %q", failure, test.failure)
				}
			})
		})
	}
}
