package faults

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// fakeSnapshots is a cluster whose snapshots hold 10 keys, and the clients that count them.
type fakeSnapshots struct {
	fakeCluster
	control.Clients
	counted   int64
	compacted bool
	file      *os.File
}

func (a *fakeSnapshots) Snapshot(context.Context, string) (_ *control.Snapshot, err error) {
	a.file, err = os.Open(os.DevNull)
	return &control.Snapshot{File: a.file, Revision: 5, Keys: 10}, err
}

func (a *fakeSnapshots) Count(context.Context, string, int64) (int64, bool, error) {
	return a.counted, !a.compacted, nil
}

func TestSnapshotIsVerifiedAndNotKept(t *testing.T) {
	for want, a := range map[string]*fakeSnapshots{
		"10 keys, as the cluster counts them":                   {counted: 10},
		"holds 10 keys at revision 5, where the cluster has 11": {counted: 11},
		"10 keys, not verified":                                 {compacted: true},
	} {
		at := inject.Round{Fault: &inject.Fault{Name: "snapshot"}, Placement: inject.Placement{Members: []string{"m0"}}}
		e, err := new(snapshot).inject(t.Context(), &target{snapshots: a, clients: a, rec: a}, at)
		if err != nil {
			e.Evidence = err.Error()
		}
		if !strings.Contains(e.Evidence, want) || (err != nil) != (a.counted == 11) || (len(a.notices) > 0) != a.compacted {
			t.Errorf("want %q, got %q with the error %v and the notices %v", want, e.Evidence, err, a.notices)
		}
		if !errors.Is(a.file.Close(), os.ErrClosed) {
			t.Errorf("%s: the file was left open", want)
		}
	}
}

func TestRestoreNeedsAnEarlierSnapshot(t *testing.T) {
	env := Env{Duration: time.Minute, Members: []string{"m0"}, Faults: []Spec{
		{Type: "snapshot", Name: "early", At: 2 * time.Second}, {Type: "snapshot", Name: "late", At: 9 * time.Second}, {Type: "kill"},
	}}
	for _, test := range []struct {
		at         time.Duration
		from, want string
	}{
		{3 * time.Second, "", ""},
		{3 * time.Second, "early", ""},
		{2 * time.Second, "", "at"},
		{3 * time.Second, "late", "from"},
		{3 * time.Second, "kill", "from"},
	} {
		var got string
		Spec{Type: "restore", At: test.at, Settings: &restore{From: test.from}}.Validate(env, func(field, _ string) { got += field })
		if got != test.want {
			t.Errorf("%+v: the problem is with %q", test, got)
		}
	}
}
