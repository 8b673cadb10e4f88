package load

import (
	"slices"
	"testing"
	"time"
)

func TestFailover(t *testing.T) {
	const s = time.Second
	b := balancer{servers: []*health{{}, {}, {}}, delay: s}
	expect := func(when string, now time.Duration, want ...int) {
		t.Helper()
		got := make([]int, 3)
		for object := range int64(60) {
			got[b.pick(object, now)]++
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s, the servers have %v objects, want %v", when, got, want)
		}
	}
	expect("at first", s, 20, 20, 20)
	b.servers[0].failed(10 * s)
	b.servers[0].failed(10*s + s/2)
	expect("within the delay", 11*s-1, 20, 20, 20)
	expect("after the delay", 11*s, 0, 30, 30)
	b.servers[0].checked(true, 10*s, 10*s)
	expect("after a check from before the last failure", 12*s, 0, 30, 30)
	b.servers[1].failed(12 * s)
	b.servers[2].failed(12 * s)
	expect("with all out", 13*s, 20, 20, 20)
	b.servers[0].checked(true, 13*s, 13*s)
	expect("with one back", 14*s, 60, 0, 0)
}
