package faults

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/units"
)

func TestOtherActions(t *testing.T) {
	move := func(member ...string) Spec { return Spec{Type: "move-leader", Member: member, At: second} }
	limit := func(mib units.Size) Spec {
		spec := on("memory-limit", "m1", 1, 9)
		spec.Settings = &memoryLimit{Limit: mib << 20, Backoff: second}
		return spec
	}
	for name, test := range map[string]struct {
		specs         []Spec
		broken        []string
		want, failure string
	}{
		"stop lasts from the exit": {specs: []Spec{on("stop", "m1", 1, 1)}, want: "3s shutdown m1, 4s restart m1"},
		"stop inside a pause":      {specs: []Spec{on("pause", "m1", 1, 5), on("stop", "m1", 2, 1)}, want: "1s pause m1, 2s kill m1, 6s restart m1"},
		"kill inside a stop":       {specs: []Spec{on("stop", "m1", 1, 4), on("kill", "m1", 4, 1)}, want: "3s shutdown m1, 7s restart m1"},
		"move to another":          {specs: []Spec{move()}, want: "1s move m0 to m1"},
		"move past a broken one":   {specs: []Spec{move()}, broken: []string{"move m0 to m1"}, want: "1s move m0 to m2"},
		"move to one by name":      {specs: []Spec{move("m2")}, want: "1s move m0 to m2"},
		"move to the one in place": {specs: []Spec{move("m0")}, want: "1s move m0 to m1, 1s move m1 to m0"},
		"move that fails":          {specs: []Spec{move("m2")}, broken: []string{"move m0 to m2"}, failure: "broken"},
		"moves need no for": {
			specs: []Spec{{Type: "move-leader", At: second, Every: 5 * second}}, want: "1s move m0 to m1, 6s move m0 to m1",
		},
		"memory above the limit":  {specs: []Spec{limit(3)}, want: "4s kill m1, 5s restart m1, 9s kill m1, 10s restart m1"},
		"memory within the limit": {specs: []Spec{limit(100)}, failure: "within the limit of 100MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w := &fakeCluster{broken: test.broken}
			if err := w.run(t, Plan{}, 12*second, test.specs...); err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(w.actions, ", "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			wantFailure(t, w.records, test.failure)
		})
	}
}

// idleThrottler is a cluster whose throttles never hold anything.
type idleThrottler struct{ *fakeCluster }

func (idleThrottler) Throttle(string, float64) (control.Throttle, error) { return idleThrottler{}, nil }
func (idleThrottler) Held() (int, time.Duration)                         { return 0, 0 }
func (idleThrottler) Lift()                                              {}

func TestThrottleThatNeverHoldsTookNoEffect(t *testing.T) {
	records, _ := playOnce(t, idleThrottler{&fakeCluster{began: time.Now()}}, Spec{Type: "slow-cpu", For: 20 * time.Millisecond})
	wantFailure(t, records, "m0 was never seen to stop")
}
