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
	"github.com/etcdbench/etcdbench/internal/inject"
)

// fakeMembers is a cluster that notes what an operator does to it. m0 leads at first.
type fakeMembers struct {
	began time.Time
	// broken holds the steps that fail, each once.
	broken []string

	mu     sync.Mutex
	leader string
	steps  []string
	// last holds the evidence or the failure of each fault.
	last map[string]history.Fault
}

func (w *fakeMembers) Now() time.Duration { return time.Since(w.began) }

func (w *fakeMembers) Append(r history.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f, is := r.(*history.Fault); is && (f.Stage == history.FaultConfirmed || f.Stage == history.FaultFailed) {
		w.last[f.Name] = *f
	}
}

func (w *fakeMembers) do(verb, member string) error {
	time.Sleep(100 * time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	step := verb + " " + member
	if verb != "await" {
		w.steps = append(w.steps, step)
	}
	if i := slices.Index(w.broken, step); i >= 0 && (verb != "await" || slices.Contains(w.steps, "start "+member)) {
		w.broken = slices.Delete(w.broken, i, i+1)
		return errors.New("broken")
	}
	return nil
}

func (w *fakeMembers) Leader(context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.leader, nil
}

func (w *fakeMembers) MoveLeader(_ context.Context, _, to string) (string, error) {
	w.mu.Lock()
	w.leader = to
	w.mu.Unlock()
	return "", w.do("lead", to)
}

func (w *fakeMembers) Kill(_ context.Context, m string) (string, error)  { return "", w.do("kill", m) }
func (w *fakeMembers) Pause(_ context.Context, m string) (string, error) { return "", w.do("pause", m) }
func (w *fakeMembers) Shutdown(_ context.Context, m string) (string, error) {
	return "", w.do("stop", m)
}
func (w *fakeMembers) Restart(_ context.Context, m string) error                     { return w.do("start", m) }
func (w *fakeMembers) Resume(_ context.Context, m string) error                      { return w.do("resume", m) }
func (w *fakeMembers) AwaitServing(_ context.Context, m string) error                { return w.do("await", m) }
func (w *fakeMembers) AwaitQuorumWithout(_ context.Context, m string) error          { return w.do("spare", m) }
func (w *fakeMembers) RemoveMember(_ context.Context, m string) error                { return w.do("remove", m) }
func (w *fakeMembers) AddLearner(_ context.Context, m string) error                  { return w.do("add", m) }
func (w *fakeMembers) Promote(_ context.Context, m string) error                     { return w.do("promote", m) }
func (w *fakeMembers) BeginChange(context.Context, control.Change) (string, error)   { return "", nil }
func (w *fakeMembers) ConfirmChange(context.Context, control.Change) (string, error) { return "", nil }
func (w *fakeMembers) Issue(m string, expired bool) (string, error) {
	return "2", w.do(fmt.Sprint("issue expired=", expired), m)
}

// Handshake never shows the new certificate of m2.
func (w *fakeMembers) Handshake(_ context.Context, m string) (string, bool, error) {
	if m == "m2" {
		return "1", false, nil
	}
	return "2", false, nil
}

func (w *fakeMembers) AwaitCatchUp(_ context.Context, m string) (uint64, error) {
	return 9, w.do("catch-up", m)
}

func (w *fakeMembers) ChangeMember(m string, _ control.Change) (func(), error) {
	return func() { _ = w.do("revert", m) }, w.do("change", m)
}

func TestOperatorsSteps(t *testing.T) {
	upgrade := Spec{Type: "rolling-restart", Settings: &rollingRestart{Etcd: control.NextEtcd, Restart: defaultRestartLimits}}
	replacement := Spec{Type: "replace-member", Member: inject.Selector{"m0"}}
	for name, test := range map[string]struct {
		specs          []Spec
		broken         string
		steps, failure string
	}{
		"a roll takes the leader last": {
			specs: []Spec{upgrade},
			steps: "stop m1, change m1, start m1, stop m2, change m2, start m2, lead m1, stop m0, change m0, start m0",
		},
		"a roll stops at a member that does not come back": {
			specs: []Spec{upgrade}, broken: "await m1",
			steps:   "stop m1, change m1, start m1, kill m1, revert m1, start m1",
			failure: "stopped after 0 of 3 members: a member did not come back: m1: broken; it serves again without the change",
		},
		"a leader hands over before it is replaced": {
			specs: []Spec{replacement},
			steps: "spare m0, lead m1, kill m0, remove m0, add m0, start m0, catch-up m0, promote m0",
		},
		"a member that the quorum needs is left alone": {
			specs: []Spec{replacement}, broken: "spare m0", steps: "spare m0", failure: "cannot spare it",
		},
		"a member that is not removed runs again": {
			specs: []Spec{replacement}, broken: "remove m0",
			steps: "spare m0, lead m1, kill m0, remove m0, start m0", failure: "it was not removed",
		},
		"a later fault hits a new member": {
			specs: []Spec{{Type: "add-member"}, on("pause", "m3", 1, 1)},
			steps: "add m3, start m3, catch-up m3, promote m3, pause m3, resume m3",
		},
		"a later fault does not hit a member that failed to join": {
			specs: []Spec{{Type: "add-member"}, on("pause", "m3", 1, 1)}, broken: "add m3", steps: "add m3", failure: "m3: it was not added",
		},
		"a certificate that is not shown fails the round": {
			specs: []Spec{{Type: "rotate-certs", Member: inject.Selector{"m2"}}},
			steps: "issue expired=false m2", failure: "shows the serial 1, and the new certificate has 2",
		},
		"an expiry that refuses nobody fails the round, and is renewed": {
			specs: []Spec{{Type: "expire-certs", Member: inject.Selector{"m1"}, For: second}},
			steps: "issue expired=true m1, issue expired=false m1", failure: "took no effect",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &fakeMembers{began: time.Now(), leader: "m0", broken: []string{test.broken}, last: map[string]history.Fault{}}
				ctx, cancel := context.WithTimeout(t.Context(), 10*second)
				defer cancel()
				env := envOf(3)
				env.TLS, env.Faults = true, test.specs
				if err := Run(ctx, w, test.specs, Plan{Env: env}, w); err != nil {
					t.Fatal(err)
				}
				if got := strings.Join(w.steps, ", "); got != test.steps {
					t.Errorf("got the steps %s\nwant %s", got, test.steps)
				}
				end := w.last[test.specs[0].name()]
				if (end.Stage == history.FaultFailed) != (test.failure != "") || !strings.Contains(end.Detail, test.failure) {
					t.Errorf("the round was %s: %s", end.Stage, end.Detail)
				}
			})
		})
	}
}

func TestImpossibleOperationsAreRefused(t *testing.T) {
	for _, test := range []struct {
		members int
		specs   []Spec
		want    string
	}{
		{2, []Spec{{Type: "replace-member"}}, "none to spare"},
		{3, []Spec{{Type: "add-member", Settings: &addMember{Count: 5}}}, "to 8 members"},
		{3, []Spec{{Type: "add-member", Every: second}}, "to 13 members"},
		{3, []Spec{{Type: "add-member", Member: inject.Selector{"m0"}}}, "names its new members itself"},
		{3, []Spec{{Type: "add-member", At: second}, on("kill", "m3", 1, 1)}, "has not added m3"},
		{3, []Spec{{Type: "add-member"}, on("kill", "m4", 1, 1)}, `unknown member "m4"`},
		{3, []Spec{{Type: "rotate-certs"}}, "set cluster.tls"},
		{3, []Spec{{Type: "expire-certs"}}, "set cluster.tls"},
		{3, []Spec{{Type: "corrupt", Settings: &corrupt{File: walFiles, How: control.Alter}}}, "only the database has"},
		{3, []Spec{{Type: "swap-data", Member: inject.Selector{"all"}}}, "leaves no other member"},
		{3, []Spec{{Type: "swap-data", Settings: &swapData{From: inject.Selector{"majority"}}}}, "several members"},
		{3, []Spec{{Type: "swap-data", Member: inject.Selector{"m1"}, Settings: &swapData{From: inject.Selector{"m1"}}}}, "its own data"},
	} {
		env := envOf(test.members)
		env.Faults = test.specs
		if err := validateAll(test.specs, env); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v gives %v, want %q", test.specs, err, test.want)
		}
	}
}
