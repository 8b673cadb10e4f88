package supervisor

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// lifeRecorder keeps the changes of one member.
type lifeRecorder struct {
	mu      sync.Mutex
	changes []string
}

func (*lifeRecorder) Now() time.Duration { return 0 }

func (r *lifeRecorder) Append(record history.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event, is := record.(*history.MemberEvent); is {
		r.changes = append(r.changes, string(event.Change))
	}
}

func (r *lifeRecorder) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.changes, " ")
}

func TestWhyAProcessEnded(t *testing.T) {
	// The script stands in for an etcd that fails once its file is there, and only once.
	const script = `until rm "$0" 2>/dev/null; do sleep 0.01; done; exit 1`
	fail := func(t *testing.T, u *Unit) { testutil.Must(t, os.WriteFile(filepath.Join(u.Dir, "fail"), nil, 0o600)) }
	for name, test := range map[string]struct {
		act  func(*testing.T, *Unit)
		life string
		died bool
	}{
		"by itself": {fail, "started died", true},
		"by the run's signal": {func(t *testing.T, u *Unit) {
			_, err := u.Kill(t.Context())
			testutil.Must(t, err)
		}, "started stopped", false},
		"after damage": {func(t *testing.T, u *Unit) {
			u.NoteDamage("its WAL was garbled", true)
			fail(t, u)
		}, "started crashed started", false},
		"after a change of its program": {func(t *testing.T, u *Unit) {
			_, err := u.Change(etcdbin.Program{Path: "/another/etcd"}, nil, nil)
			testutil.Must(t, err)
			fail(t, u)
		}, "started crashed", false},
	} {
		t.Run(name, func(t *testing.T) {
			life, dir := &lifeRecorder{}, t.TempDir()
			u := &Unit{Name: "m0", Dir: dir, Log: filepath.Join(dir, "m0.log"), Recorder: life}
			u.EditCommand(func(c *Command) {
				c.Program = etcdbin.Program{Path: "/bin/sh", Args: []string{"-c", script, filepath.Join(dir, "fail")}}
			})
			testutil.Must(t, u.Start())
			defer func() { testutil.Must(t, u.Stop(t.Context())) }()
			testutil.Must(t, u.FinishStartup())

			test.act(t, u)
			testutil.Eventually(t, "its life is "+test.life, func() bool { return strings.Count(life.String(), " ") >= strings.Count(test.life, " ") })
			if died := u.State().Died(); life.String() != test.life || died != test.died {
				t.Errorf("its life was %q and Died is %v, want %q and %v", life, died, test.life, test.died)
			}
		})
	}
}

func TestAMemberIsThrottledUntilItsLastThrottleIsLifted(t *testing.T) {
	u := &Unit{Name: "m0", Log: filepath.Join(t.TempDir(), "m0.log"), Recorder: &lifeRecorder{}}
	u.EditCommand(func(c *Command) { c.Program = etcdbin.Program{Path: "sleep", Args: []string{"1000"}} })
	testutil.Must(t, u.Start())
	defer func() { testutil.Must(t, u.Stop(t.Context())) }()
	p, err := u.Running()
	testutil.Must(t, err)
	// The second round begins a new cycle.
	for range 2 {
		first, second := u.Throttle(0.9), u.Throttle(0.1)
		first.Lift()
		testutil.Eventually(t, "it is held twice", func() bool {
			times, _ := second.Held()
			return times >= 2
		})
		second.Lift()
		if evidence, err := p.Frozen(); err == nil {
			t.Errorf("after the last throttle: %s", evidence)
		}
	}
}
