package guard

import (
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
	if _, err := g.Begin(28, members); err != nil {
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
		done, err := g.Admit(bytes)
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
			if _, err := g.Admit(1); (err == nil) != (got == 1000) {
				t.Errorf("%s: a small put then gets %v", name, err)
			}
		})
	}
}

func TestGuardLeavesRoomToRemoveTheKeys(t *testing.T) {
	const room, bytes = 100_000, 100
	g := begun(t, Rules{}, 80*mib-room)
	puts := int64(fill(g, bytes, func(done func()) { done() }))
	if used := puts * (2*(bytes+recordOverhead) + g.room.tombstone); puts == 0 || used > room {
		t.Errorf("%d puts and their removal take %d of %d bytes", puts, used, room)
	}
}

func TestAStatedSizeGrowsFromRunToRun(t *testing.T) {
	rules := Rules{DBSize: mib, Earlier: new(Earlier)}
	first := begun(t, rules, 0)
	for range 20 {
		if _, err := first.Admit(mib); err != nil {
			t.Fatal(err)
		}
	}
	first.End()
	if puts := fill(begun(t, rules, 0), mib, func(done func()) { done() }); puts == 0 || puts > 16 {
		t.Errorf("after 20 of the 36 puts that fit, the next run gets %d", puts)
	}
}
