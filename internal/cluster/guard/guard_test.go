package guard

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

func TestBeginAssumesNothing(t *testing.T) {
	told := Database{Member: "m0", Quota: 100 * mib, Size: mib, Sampled: true}
	for name, c := range map[string]struct {
		rules Rules
		other Database
		// want is in the error, or in the notices if the run may write. room is how many MiB it then may.
		want string
		room int
	}{
		"no quota":          {other: Database{Size: mib, Remedy: "ask"}, want: "the quota of m1 is not known; ask, or give --quota"},
		"no size":           {other: Database{Quota: mib}, want: "size of m1 is not known; give --db-size"},
		"neither":           {want: "neither the quota nor the database's size of m1"},
		"only a stated one": {rules: Rules{Quota: 100 * mib}, want: "size of m1 is not known"},
		"the quota is off":  {other: Database{Quota: -1, Size: mib}, want: "turned off"},
		"an alarm":          {other: Database{Alarms: []string{"CORRUPT"}}, want: "the alarm CORRUPT"},
		"full":              {other: Database{Quota: 10 * mib, Size: 9 * mib}, want: "m1 already holds 9.0MiB"},
		"stated to be full": {rules: Rules{Quota: 10 * mib, DBSize: 9 * mib}, want: "m1 already holds 9.0MiB"},
		"both stated":       {Rules{Quota: 100 * mib, DBSize: 41 * mib}, Database{}, "quota-stated", 16},
		"off, and stated":   {Rules{Quota: 100 * mib}, Database{Quota: -1, Size: mib}, "quota-stated", 36},
		"a lower quota":     {Rules{}, Database{Quota: 50 * mib, Size: mib}, "", 16},
		"stated too high":   {Rules{Quota: 100 * mib}, Database{Quota: 50 * mib, Size: mib}, "m1 has 50MiB", 16},
		"stated lower":      {Rules{Quota: 50 * mib}, Database{Quota: 100 * mib, Size: mib}, "quota-differs", 16},
		"stated too small":  {Rules{DBSize: mib}, Database{Quota: 100 * mib, Size: 41 * mib}, "", 16},
	} {
		g := New(c.rules)
		c.other.Member = "m1"
		notices, err := g.Begin([]Database{told, c.other})
		room := fill(g, mib, func(done func()) { done() })
		if said := fmt.Sprint(notices, err); !strings.Contains(said, c.want) || room != c.room || (err == nil) != (room > 0) {
			t.Errorf("%s: %d puts are admitted, want %d, and it says %s", name, room, c.room, said)
		}
		g.End()
	}
}

// loading gives a guard under load, and why it has stopped that.
func loading(t *testing.T, rules Rules) (g *Guard, cause func() string) {
	g = begun(t, rules, mib)
	stopped := make(chan error, 1)
	g.OnStop(func(err error) { stopped <- err })
	g.SawStatus("a", time.Now(), &history.Status{Leader: "a", Term: 2})
	g.SawMetrics("b", time.Now(), &history.Metrics{LeaderChanges: new(1.0)})
	g.Observe(&history.Phase{Name: history.PhaseLoad})
	return g, func() string {
		select {
		case err := <-stopped:
			return err.Error()
		default:
			return ""
		}
	}
}

func TestWhatStopsALoad(t *testing.T) {
	status := func(s history.Status) func(*Guard) { return func(g *Guard) { g.SawStatus("a", time.Now(), &s) } }
	metrics := func(m history.Metrics) func(*Guard) { return func(g *Guard) { g.SawMetrics("b", time.Now(), &m) } }
	answer := func(text string) func(*Guard) { return func(g *Guard) { g.Observe(&history.Answer{Error: text}) } }
	for name, c := range map[string]struct {
		happen func(*Guard)
		want   string
		always bool
	}{
		"nothing":                {happen: status(history.Status{Leader: "a", Term: 2})},
		"another error":          {happen: answer("etcdserver: requested lease not found")},
		"an alarm":               {status(history.Status{Leader: "a", Term: 2, Alarms: []string{"NOSPACE"}}), "alarm NOSPACE", true},
		"a full database":        {answer("etcdserver: mvcc: database space exceeded"), "alarm NOSPACE", true},
		"the same via the API":   {answer("500 Unknown: etcdserver: mvcc: database space exceeded"), "alarm NOSPACE", true},
		"a corrupt one":          {answer("etcdserver: corrupt cluster"), "alarm CORRUPT", true},
		"no leader":              {status(history.Status{Term: 2}), "a lost its leader", false},
		"an election unseen":     {status(history.Status{Leader: "a", Term: 3}), "a lost its leader", false},
		"no leader in metrics":   {metrics(history.Metrics{HasLeader: new(0.0)}), "b lost its leader", false},
		"an election in metrics": {metrics(history.Metrics{LeaderChanges: new(2.0)}), "b lost its leader", false},
		"no leader in an answer": {answer("etcdserver: no leader"), "lost its leader", false},
		"an election after the load": {happen: func(g *Guard) {
			g.Observe(&history.Phase{Name: history.PhaseClosing})
			status(history.Status{Term: 3})(g)
		}},
	} {
		for _, tolerant := range []bool{false, true} {
			earlier := new(PriorRuns)
			g, cause := loading(t, Rules{Tolerant: tolerant, PriorRuns: earlier})
			c.happen(g)
			stops := c.always || c.want != "" && !tolerant
			_, refusal := g.Admit(0, 1, true)
			got := cause()
			if (got != "") != stops || stops && !strings.Contains(got, c.want) || (refusal != nil) != stops || (earlier.Harm() != nil) != stops {
				t.Errorf("%s, tolerant %t: the cause is %q, a put gets %v, and the next run %v", name, tolerant, got, refusal, earlier.Harm())
			}
		}
	}
}

func put(id uint64, size int64) *history.Call {
	write := history.Request{Put: &history.Put{Key: "k", Value: history.Value{Size: size}}}
	return &history.Call{ID: id, Request: history.Request{Txn: &history.Txn{Then: []history.Request{write}}}}
}

func TestSlowWritesStopALoad(t *testing.T) {
	const quick, slow, never = 10 * time.Millisecond, 1500 * time.Millisecond, 20 * time.Second
	// Ten writes a second are sent for 12s. A latency of zero sends none.
	between := func(from, to int, latency, otherwise time.Duration) func(int) time.Duration {
		return func(i int) time.Duration {
			if i%60 >= from && i%60 < to {
				return latency
			}
			return otherwise
		}
	}
	ofThree := func(n int) func(int) time.Duration {
		return func(i int) time.Duration { return between(0, n, never, quick)(i % 3) }
	}
	for name, c := range map[string]struct {
		latency func(i int) time.Duration
		stops   bool
	}{
		"all are slow":             {between(0, 60, slow, 0), true},
		"none is answered":         {between(0, 60, never, 0), true},
		"every client is stuck":    {between(0, 2, never, 0), true},
		"two of three are stuck":   {ofThree(2), true},
		"one of three is stuck":    {ofThree(1), false},
		"all are just fast enough": {between(0, 60, 900*time.Millisecond, 0), false},
		"slow for 3s, twice":       {between(10, 40, slow, quick), false},
		"one is slow, then none":   {between(0, 1, slow, 0), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, cause := loading(t, Rules{})
			for i := range 120 {
				if latency := c.latency(i); latency > 0 {
					g.Observe(put(uint64(i), 1))
					time.AfterFunc(latency, func() { g.Observe(&history.Answer{Call: uint64(i)}) })
				}
				time.Sleep(100 * time.Millisecond)
			}
			if got := cause(); strings.Contains(got, "most writes took over 1s for 5s") != c.stops {
				t.Errorf("%s: the cause is %q", name, got)
			}
		})
	}
}

func TestWritesThroughARealAPIServerTakeRoom(t *testing.T) {
	g, cause := loading(t, Rules{})
	for id := range uint64(40) {
		call := put(id, mib)
		call.API = true
		g.Observe(call)
	}
	if got := cause(); !strings.Contains(got, "below 80% of its quota") {
		t.Errorf("the cause is %q", got)
	}
}

func TestAnAlarmWaitsOnlyForADisarmThatIsStillToCome(t *testing.T) {
	over := func(kind string, round int, stage history.FaultStage) history.Record {
		return &history.Fault{Name: kind, Type: kind, Round: round, Stage: stage}
	}
	first, second := over("disarm", 0, history.FaultEnded), over("disarm", 1, history.FaultFailed)
	defrag := over("defrag", 0, history.FaultEnded)
	for name, c := range map[string]struct {
		before []history.Record
		later  time.Duration
		stops  bool
	}{
		"both are to come":      {nil, time.Minute, false},
		"one is":                {[]history.Record{first, first, defrag}, time.Minute, false},
		"the last has just run": {[]history.Record{first, second}, 0, false},
		"none is left":          {[]history.Record{first, second}, time.Second, true},
		"the load is over":      {[]history.Record{&history.Phase{Name: history.PhaseClosing}}, 0, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, cause := loading(t, Rules{DisarmRounds: map[string]int64{"disarm": 2}, Tolerant: true})
			for _, record := range c.before {
				g.Observe(record)
			}
			time.Sleep(c.later)
			g.SawStatus("a", time.Now(), &history.Status{Alarms: []string{"NOSPACE"}})
			g.Observe(&history.Answer{Error: "etcdserver: mvcc: database space exceeded"})
			if got := cause(); (got != "") != c.stops {
				t.Errorf("%s: the cause is %q", name, got)
			}
			if _, err := g.Admit(0, 80*mib, true); err == nil {
				t.Errorf("%s: the quota is not guarded", name)
			}
		})
	}
}
