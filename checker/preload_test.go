package checker

import (
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// preloadLists is two lists, in pages of two, of the preloaded keys a to e. The
// second goes through lie.
func preloadLists(preload history.Preload, lie func(page int, r *history.Response)) []history.Record {
	records := []history.Record{
		&history.Cluster{Prefix: "/etcdbench/", Shared: preload.Leases > 0, Preload: &preload}, &history.Epoch{Revision: 6},
	}
	var id uint64
	for list := range 2 {
		for from, page, more := history.RegistryPrefix, 0, true; more; page++ {
			r := history.Response{Revision: 6}
			for i, name := range []string{"a", "b", "c", "d", "e"} {
				if key, revision := history.RegistryPrefix+name, int64(i+2); key >= from {
					r.KVs = append(r.KVs, history.KeyValue{Key: key, Value: history.Fingerprint([]byte(name)), CreateRevision: revision, ModRevision: revision, Version: 1})
				}
			}
			if r.Count = int64(len(r.KVs)); list == 1 {
				lie(page, &r)
			}
			r.KVs, r.More = r.KVs[:min(len(r.KVs), 2)], len(r.KVs) > 2
			id++
			records = append(records,
				&history.Call{Time: time.Duration(2 * id), ID: id, Request: history.Request{Range: &history.Range{Key: from, End: "/registry0", Limit: 2}}},
				&history.Answer{Time: time.Duration(2*id + 1), Call: id, Outcome: history.Succeeded, Response: r})
			from, more = r.KVs[len(r.KVs)-1].Key+"\x00", r.More
		}
	}
	return records
}

func TestListsOfAPreloadMustAgree(t *testing.T) {
	truth := func(int, *history.Response) {}
	leaveOut := func(page int, r *history.Response) {
		if page == 0 {
			r.KVs = slices.Delete(r.KVs, 1, 2)
		}
	}
	for name, c := range map[string]struct {
		preload history.Preload
		lie     func(int, *history.Response)
		broken  bool
	}{
		"true":                {history.Preload{Registry: 5}, truth, false},
		"a key never shown":   {history.Preload{Registry: 6}, truth, true},
		"a key left out once": {history.Preload{Registry: 5}, leaveOut, true},
		"another value":       {history.Preload{Registry: 5}, func(_ int, r *history.Response) { r.KVs[0].Value.Hash++ }, true},
		"keys that expire":    {history.Preload{Registry: 6, Leases: 1}, truth, false},
	} {
		report := judge(t, preloadLists(c.preload, c.lie))
		if broken := len(report.Violations) > 0; broken != c.broken || broken && report.Violations[0].Property != SnapshotRead {
			t.Errorf("%s: got %s", name, render(report))
		}
	}
}

func TestPreloadedObjectsAreNoOperations(t *testing.T) {
	records := parse("1-2 put a=x -> @2\n3-4 get a -> a=x/2/2/1 @2")
	i := slices.IndexFunc(records, func(r history.Record) bool {
		_, is := r.(*history.Call)
		return is
	})
	records[i].(*history.Call).Client = history.PreloadClient
	if report := judge(t, records); report.Verdict != OK || report.Operations != 1 {
		t.Errorf("%d operations: %s", report.Operations, render(report))
	}
}
