package guard

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const mib = 1 << 20

// begun guards databases with a quota of 100MiB. A size of zero is not told.
func begun(t *testing.T, rules Rules, sizes ...int64) *Guard {
	t.Helper()
	var members []Database
	for i, size := range sizes {
		members = append(members, Database{Member: string(rune('a' + i)), Quota: 100 * mib, Size: size, Sampled: size > 0})
	}
	g := New(rules)
	if _, err := g.Begin(members); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.End)
	return g
}

func (g *Guard) observe(member string, r reading) {
	g.SawStatus(member, r.asked, &history.Status{Leader: "a", DBSize: r.size, Revision: r.revision})
}

// fill counts the puts that a guard admits, up to 1000. After each it calls then.
func fill(g *Guard, bytes int, then func(done func())) int {
	for n := range 1000 {
		done, err := g.Admit(0, bytes, true)
		if err != nil {
			return n
		}
		then(done)
	}
	return 1000
}

func TestGuardCountsWhatNoSampleShows(t *testing.T) {
	// Each case has a put of 1MiB a second, and databases that seem not to grow.
	for name, c := range map[string]struct {
		sizes []int64
		then  func(g *Guard, revision int64, done func())
		want  int
	}{
		"room is reused": {[]int64{mib}, func(g *Guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
		}, 1000},
		"puts stay in flight": {[]int64{mib}, func(g *Guard, revision int64, _ func()) {
			g.observe("a", reading{time.Now(), mib, revision})
		}, 36},
		"answers are stale": {[]int64{mib}, func(g *Guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now().Add(-time.Hour), mib, revision})
		}, 36},
		"the fuller member is silent": {[]int64{mib, 41 * mib}, func(g *Guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
		}, 16},
		"the fuller member lags": {[]int64{mib, 41 * mib}, func(g *Guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
			g.observe("b", reading{time.Now(), 41 * mib, 1})
		}, 16},
		"one member tells no size": {[]int64{mib, 0}, func(g *Guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
		}, 1000},
		"it grows with the other": {[]int64{mib, 0}, func(g *Guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), revision * mib, revision})
		}, 69},
		"none does": {[]int64{0}, func(_ *Guard, _ int64, done func()) { done() }, 11},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, revision := begun(t, Rules{DBSize: 50 * mib}, c.sizes...), int64(1)
			got := fill(g, mib, func(done func()) {
				revision++
				c.then(g, revision, done)
				time.Sleep(time.Second)
			})
			if got != c.want {
				t.Errorf("%s: it admits %d puts, want %d", name, got, c.want)
			}
			if _, err := g.Admit(0, 1, true); (err == nil) != (got == 1000) {
				t.Errorf("%s: a small put then gets %v", name, err)
			}
		})
	}
}

// guarded is a write of an API server's, to a key that has the revision.
func guarded(id uint64, key string, revision int64, write history.Request) *history.Call {
	at := history.Compare{Key: key, Field: history.FieldModRevision, Relation: history.Equal, Number: revision}
	txn := &history.Txn{If: []history.Compare{at}, Then: []history.Request{write}}
	return &history.Call{ID: id, Request: history.Request{Txn: txn}}
}

func TestGuardLeavesRoomToRemoveTheKeys(t *testing.T) {
	const room, most = mib, 10_000
	key := strings.Repeat("k", 1024)
	viaAPI := func(revision int64) func(*Guard, uint64) {
		return func(g *Guard, id uint64) {
			call := guarded(id, key, revision, history.Request{Put: &history.Put{Key: key}})
			call.API = true
			g.Observe(call)
			g.Observe(&history.Answer{Call: id})
		}
	}
	direct := func(key int, mayCreate bool) func(*Guard, uint64) {
		return func(g *Guard, _ uint64) {
			if done, err := g.Admit(key, 0, mayCreate); err == nil {
				done()
			}
		}
	}
	churn := func(removed bool) func(*Guard, uint64) {
		return func(g *Guard, id uint64) {
			direct(len(key), true)(g, id)
			g.Observe(guarded(id, key, 7, history.Request{Delete: &history.Delete{Key: key}}))
			g.Observe(&history.Answer{Call: id, Response: history.Response{Succeeded: removed}})
		}
	}
	// The file does not grow, as when compactions free pages, so only the tombstones add up.
	for name, c := range map[string]struct {
		write func(g *Guard, id uint64)
		// key is zero if the load may go on for ever.
		key int
	}{
		"long keys":               {direct(1024, true), 1024},
		"short keys":              {direct(40, true), 40},
		"creates through the API": {viaAPI(0), 1024},
		"deletes that fail":       {churn(false), 1024},
		"updates":                 {write: direct(1024, false)},
		"updates through the API": {write: viaAPI(7)},
		"keys that come and go":   {write: churn(true)},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, puts := begun(t, Rules{}, 80*mib-room), 0
			stopped := false
			g.OnStop(func(error) { stopped = true })
			for ; puts < most && !stopped; puts++ {
				c.write(g, uint64(puts))
				g.observe("a", reading{time.Now(), 80*mib - room, 1})
				time.Sleep(time.Second)
			}
			removal := 2 * (puts - 1) * (c.key + recordOverhead)
			if stopped != (c.key > 0) || stopped && (removal > room || removal < room*9/10) {
				t.Errorf("%s: it admits %d puts, whose removal may take %d of %d bytes", name, puts, removal, room)
			}
		})
	}
}

func TestAStatedSizeGrowsFromRunToRun(t *testing.T) {
	rules := Rules{DBSize: mib, PriorRuns: new(PriorRuns)}
	first := begun(t, rules, 0)
	for range 20 {
		if _, err := first.Admit(0, mib, true); err != nil {
			t.Fatal(err)
		}
	}
	first.End()
	if puts := fill(begun(t, rules, 0), mib, func(done func()) { done() }); puts == 0 || puts > 16 {
		t.Errorf("after 20 of the 36 puts that fit, the next run gets %d", puts)
	}
}
