package external

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// guardOf guards databases with a quota of 100MiB. A size of zero is not known.
func guardOf(t *testing.T, sizes ...int64) *guard {
	t.Helper()
	g := newGuard(Prefix{"/etcdbench-0123456789abcdef/"})
	for i, size := range sizes {
		name := string(rune('a' + i))
		g.watch(name, 100*mib)
		g.observe(name, reading{asked: time.Now(), size: size})
	}
	if err := g.begin(); err != nil {
		t.Fatal(err)
	}
	return g
}

// fill counts the puts that a guard admits, up to 1000. After each it calls then.
func fill(g *guard, bytes int, then func(done func())) int {
	for n := range 1000 {
		done, err := g.admit(bytes)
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
		then  func(g *guard, revision int64, done func())
		want  int
	}{
		"room is reused": {[]int64{mib}, func(g *guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
		}, 1000},
		"puts stay in flight": {[]int64{mib}, func(g *guard, revision int64, _ func()) {
			g.observe("a", reading{time.Now(), mib, revision})
		}, 36},
		"answers are stale": {[]int64{mib}, func(g *guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now().Add(-time.Hour), mib, revision})
		}, 36},
		"the fuller member is silent": {[]int64{mib, 41 * mib}, func(g *guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
		}, 16},
		"the fuller member lags": {[]int64{mib, 41 * mib}, func(g *guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
			g.observe("b", reading{time.Now(), 41 * mib, 1})
		}, 16},
		"one member tells no size": {[]int64{mib, 0}, func(g *guard, revision int64, done func()) {
			done()
			g.observe("a", reading{time.Now(), mib, revision})
		}, 1000},
		"none does": {[]int64{0}, func(_ *guard, _ int64, done func()) { done() }, 11},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, revision := guardOf(t, c.sizes...), int64(1)
			got := fill(g, mib, func(done func()) {
				revision++
				c.then(g, revision, done)
				time.Sleep(time.Second)
			})
			if got != c.want {
				t.Errorf("%s: it admits %d puts, want %d", name, got, c.want)
			}
			if _, err := g.admit(1); (err == nil) != (got == 1000) {
				t.Errorf("%s: a small put then gets %v", name, err)
			}
		})
	}
}

func TestGuardLeavesRoomToRemoveTheKeys(t *testing.T) {
	const room, bytes = 100_000, 100
	g := guardOf(t, 80*mib-room)
	puts := int64(fill(g, bytes, func(done func()) { done() }))
	if used := puts * (2*(bytes+recordOverhead) + g.tombstone); puts == 0 || used > room {
		t.Errorf("%d puts and their removal take %d of %d bytes", puts, used, room)
	}
}

func TestGuardRefusesAFullDatabase(t *testing.T) {
	g := newGuard(Prefix{})
	g.watch("m0", 0)
	g.observe("m0", reading{size: 1700 * mib})
	if err := g.begin(); err == nil || !strings.Contains(err.Error(), "already holds 1700.0MiB, which is over 80% of its quota of 2GiB") {
		t.Error(err)
	}
}
