package results_test

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

const noSpace = "500 InternalError: etcdserver: mvcc: database space exceeded"

// withAPI puts two API servers on top, and sends "w" through them if via is set.
func (r *run) withAPI(via string) *run {
	r.header.Workloads[0].Via = via
	r.add(&history.ControlPlane{
		Time: origin, Version: "v1.34.3", Servers: []history.APIServer{{Name: "a0"}, {Name: "a1"}}, Registry: "/registry/", EventTTL: time.Hour,
		Controllers: r.controllers,
	})
	return r
}

// probes adds ten a second. They are refused if there is a message.
func (r *run) probes(from, to, took time.Duration, message string) {
	for due := origin + from; due < origin+to; due += 100 * ms {
		op := history.Operation{Time: due + took, Due: due, Started: due, Write: true, Ending: history.Completed, Error: message}
		if message != "" {
			op.Ending = history.Refused
		}
		r.add(&history.Probe{Operation: op})
	}
}

func (r *run) readyz(server string, from, to time.Duration, ready bool) {
	for sent := origin + from; sent < origin+to; sent += 500 * ms {
		r.add(&history.Readiness{Sent: sent, Time: sent + 10*ms, Server: server, Ready: ready})
	}
}

// apiCall adds a call that is answered after a millisecond.
func (r *run) apiCall(sent time.Duration, request history.Request, outcome history.Outcome, response history.Response) *history.Call {
	call := r.call(sent, request)
	call.API = true
	r.answer(call, ms, outcome, response)
	return call
}

func apiPut(key string, hash uint64, size int64) history.Request {
	return history.Request{Txn: &history.Txn{Then: []history.Request{{Put: &history.Put{Key: key, Value: history.Value{Hash: hash, Size: size}}}}}}
}

func stored(revision int64) history.Response {
	return history.Response{Status: 200, Succeeded: true, Revision: revision}
}

// failingProbes is 20s in which "w" is well, and the probes fail from 5s to 15s.
func failingProbes() *run {
	r := newRun(20 * s).withAPI("")
	r.steady(0, 20*s, ms, history.Completed)
	r.probes(0, 5*s, 4*ms, "")
	r.probes(5*s, 15*s, 4*ms, noSpace)
	r.probes(15*s, 20*s, 4*ms, "")
	return r
}

func TestProbesCountOnlyInTheAPIsFigures(t *testing.T) {
	r := failingProbes()
	r.fault("full", 0, 10*s, 12*s, "m0")
	r.expect(expectation{Metric: "api.latency.p50", Max: new(1.0)})
	r.expect(expectation{Metric: "api.latency.p90", Max: new(1.0)})
	r.expect(expectation{Metric: "latency.max", Max: new(1.0)})
	r.expect(expectation{Metric: "api.latency.p50", During: "full", Max: new(1.0)})
	r.expect(expectation{Metric: "api.status.500", Workload: "w", Max: new(0.0)})
	got := r.evaluate(t)
	want(t, got.Metrics, results.Metrics{
		"api.error-rate": 0.5, "api.latency.max": 0.004, "api.unavailable": 10.004, "api.unavailable.total": 10.004, "api.status.504": 0,
		"errors": 0, "offered": 100, "latency.max": 0.001, "unavailable.total": 0,
	})
	want(t, got.Faults[0].Metrics, results.Metrics{"api.error-rate": 1, "api.unavailable": 5.004})
	wantAbsent(t, got.Metrics, "api.ready-but-failing", "finding.ready-but-failing")
	for i, held := range []bool{true, false, true, false, false} {
		if e := got.Expectations[i]; e.Held != held {
			t.Errorf("held is %v: %s", e.Held, e.Summary)
		}
	}
	wantText(t, got.Expectations[4].Summary, "via: api")
	if outages := got.Trace().APIOutages; len(outages) != 1 || outages[0].Start != 5 || outages[0].End != 15.004 {
		t.Errorf("the outages are %v", outages)
	}
	c := got.ControlPlane
	if c.Probes != 200 || c.FailedProbes != 100 || c.ProbeErrors[0] != (results.ErrorCount{Message: noSpace, Count: 100}) ||
		c.Series[7].Errors != 10 || c.Series[7].Offered != 10 || len(got.Errors) != 0 {
		t.Errorf("got %+v, and the errors %v", c, got.Errors)
	}
}

func TestAWorkloadViaTheAPIJoinsTheProbes(t *testing.T) {
	r := failingProbes()
	r.header.Workloads[0].Via = history.ViaAPI
	got := r.evaluate(t)
	want(t, got.Metrics, results.Metrics{"api.error-rate": 100.0 / 2200, "api.unavailable.total": 0})
	if got.Workloads[0].Via != history.ViaAPI {
		t.Errorf("via is %q", got.Workloads[0].Via)
	}
	wantAbsent(t, newRun(s).withAPI("").evaluate(t).Metrics, "api.status.500", "api.error-rate")
}

func TestReadyButFailing(t *testing.T) {
	for name, c := range map[string]struct {
		// a0 is ready until the first time, and a1 from the second.
		until, from      time.Duration
		seconds, finding float64
	}{
		"it never notices":      {20 * s, 0, 10.004, 1},
		"it notices soon":       {7 * s, 16 * s, 2, 0},
		"either server will do": {8 * s, 12 * s, 3 + 2.994, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := failingProbes()
			r.readyz("a0", 0, c.until, true)
			r.readyz("a0", c.until, 20*s, false)
			r.readyz("a1", 0, c.from, false)
			r.readyz("a1", c.from, 20*s, true)
			want(t, r.evaluate(t).Metrics, results.Metrics{"api.ready-but-failing": c.seconds, "finding.ready-but-failing": c.finding})
		})
	}
	elections := newRun(20 * s).withAPI("")
	elections.readyz("a0", 0, 20*s, true)
	for at := time.Duration(0); at < 20*s; at += 4 * s {
		elections.probes(at, at+2*s, ms, noSpace)
		elections.probes(at+2*s, at+4*s, ms, "")
	}
	want(t, elections.evaluate(t).Metrics, results.Metrics{"api.ready-but-failing": 10, "finding.ready-but-failing": 0})
}

func TestStatusesWritesAndConflictsOfAPICalls(t *testing.T) {
	r := newRun(10 * s).withAPI(history.ViaAPI)
	r.probes(0, 10*s, ms, "")
	r.fault("kill", 0, 2*s, 4*s, "m0")
	update, pod := apiPut("k", 1, 1), []history.KeyValue{{Key: "k"}}
	for _, reply := range []history.Response{stored(5), stored(0), {Status: 409}, {Status: 404}} {
		r.apiCall(s, update, history.Succeeded, reply)
	}
	for _, reply := range []history.Response{{Status: 200, Count: 1}, {Status: 200, KVs: pod, Revision: 9}, {Status: 200, KVs: pod}, {Status: 404}} {
		r.apiCall(s, remove, history.Succeeded, reply)
	}
	r.apiCall(s, get, history.Succeeded, history.Response{Status: 200, KVs: pod, Revision: 9})
	for _, status := range []int64{0, 429, 500, 504, 503} {
		r.apiCall(3*s, update, history.Unknown, history.Response{Status: status})
	}
	for _, request := range []history.Request{update, {Range: &history.Range{Key: "an informer's list", End: "z"}}} {
		call := r.apiCall(s, request, history.Unknown, history.Response{Status: 504})
		call.Purpose, call.Workload = history.PurposeBackground, ""
	}
	r.watch(1, "w", false)
	r.add(&history.WatchAnswer{Time: origin + s, Stream: 1, Canceled: true, Status: 410})

	got := r.evaluate(t)
	want(t, got.Metrics, results.Metrics{
		"operations": 14, "writes": 4, "conflicts": 1, "relists": 1,
		"api.status.409": 1, "api.status.410": 1, "api.status.429": 1, "api.status.500": 1, "api.status.504": 2, "api.status.other": 1,
	})
	want(t, got.Workloads[0].Metrics, results.Metrics{"api.status.504": 1, "api.status.410": 1})
	want(t, got.Faults[0].Metrics, results.Metrics{"api.status.504": 1, "api.status.409": 0, "api.status.410": 0})
}

func TestAPodsDeleteIsNoLateEventOfItsLastPut(t *testing.T) {
	r := newRun(10 * s).withAPI(history.ViaAPI)
	event := func(at time.Duration, revision int64) {
		kv := history.KeyValue{Key: "k", Value: history.Value{Hash: 1, Size: 1}, ModRevision: revision}
		r.add(&history.WatchAnswer{Time: origin + at, Stream: 1, Events: []history.Event{{KV: kv}}})
	}
	r.apiCall(s, apiPut("k", 1, 1), history.Succeeded, stored(0))
	event(s+10*ms, 5)
	r.apiCall(3*s, remove, history.Succeeded, history.Response{Status: 200, KVs: []history.KeyValue{{Key: "k"}}, Revision: 6})
	event(3*s+30*ms, 6)
	r.apiCall(5*s, remove, history.Succeeded, history.Response{Status: 200, Count: 1, Revision: 8})
	event(5*s+5*ms, 7)
	want(t, r.evaluate(t).Metrics, results.Metrics{"watch-lag.p50": 0.01, "watch-lag.max": 0.03})
}

func TestALateWatchThroughTheAPIMayBeItsServersFault(t *testing.T) {
	r := newRun(10 * s).withAPI(history.ViaAPI)
	r.add(&history.WatchCall{Time: origin, Stream: 1, API: true, Create: &history.Watch{Key: "k"}})
	r.apiCall(s, apiPut("k", 1, 1), history.Succeeded, stored(5))
	r.add(&history.WatchAnswer{Time: origin + 4*s, Stream: 1, Events: []history.Event{{KV: history.KeyValue{Key: "k", ModRevision: 5}}}})
	found := r.evaluate(t).Findings
	if len(found) != 1 {
		t.Fatalf("got %+v", found)
	}
	wantText(t, found[0].Evidence, "Watchers behind a real API server got events up to 3s after")
	wantText(t, found[0].Evidence, "may be that server's")
}

func TestWatchesThatResumeAfterAnOutageDoNotLag(t *testing.T) {
	for from, finding := range map[time.Duration]float64{15 * s: 0, 55 * s: 1} {
		r := newRun(60 * s).withAPI("")
		for at := time.Duration(0); at <= 60*s; at += 200 * ms {
			for _, member := range []string{"m0", "m1", "m2"} {
				if member != "m2" || at < 2*s || at > 6*s {
					r.status(at, member, history.Status{Leader: "m0", Term: 2})
					slow := 0.0
					if member == "m2" && from <= at && at < from+3*s {
						slow = 1
					}
					r.scrape(at, member, history.Metrics{SlowWatchers: &slow})
				}
			}
		}
		want(t, r.evaluate(t).Metrics, results.Metrics{"finding.watch-lagging": finding})
	}
}

func TestOnlyTheNamedKindIsAHeartbeat(t *testing.T) {
	mixed := func(renewals bool) results.Metrics {
		r := newRun(10 * s)
		w := &r.header.Workloads[0]
		w.Nodes, w.Locks, w.Grace, w.Heartbeat = 1, 1, 4*s, "renew"
		r.steady(0, 10*s, ms, history.Completed)
		if renewals {
			r.op(4*s, 0, history.Completed).Kind = "renew"
		}
		return r.evaluate(t).Metrics
	}
	want(t, mixed(true), results.Metrics{"heartbeat-gap.max": 6, "nodes-lost": 1, "leaderships-lost": 0})
	wantAbsent(t, mixed(false), "heartbeat-gap.max", "nodes-lost", "leaderships-lost")
}

// viaAPI turns the puts of a run into calls of the API, with a key below a prefix.
func (r *run) viaAPI(prefix string) *run {
	for _, record := range r.records {
		switch one := record.(type) {
		case *history.Call:
			if put := one.Request.Put; put != nil {
				one.API, one.Request = true, apiPut(prefix+put.Key, 0, put.Value.Size)
			}
		case *history.Answer:
			one.Response.Succeeded = true
		}
	}
	return r.withAPI(history.ViaAPI)
}

func TestEventsThroughTheAPILiveAsLongAsItsServersSay(t *testing.T) {
	r := filling(1, 0, 4096).viaAPI("/registry/events/")
	r.header.Workloads[0].TTL = time.Minute
	p := r.evaluate(t).Projection
	wantAbout(t, "the level", p.Level, 4200*fillingRate)
	wantText(t, p.Assumes, "expire after 1h")
}

func TestTheAPIServersCompactOnAClockOfTheirOwn(t *testing.T) {
	r := filling(0, 0, 4096).viaAPI("/registry/pods/")
	r.cluster.Compaction = 20 * s
	r.scrape(4*s, "m0", history.Metrics{Compactions: new(0.0)})
	r.scrape(5*s, "m0", history.Metrics{Compactions: new(1.0)})
	// The file is at its largest just before the second compaction after that one.
	p := r.evaluate(t).Projection
	wantAbout(t, "the level", p.Level, 40*fillingRate)
	wantAbout(t, "its time", p.LevelIn, 34)
}

func TestNoProjectionIfTheAPIServersWereNotSeenToCompact(t *testing.T) {
	r := filling(0, 0, 4096).viaAPI("/registry/pods/")
	r.cluster.Compaction = 2 * s
	if p := r.evaluate(t).Projection; p != nil {
		t.Errorf("got %q", p.Summary)
	}
}

func TestWhoFillsTheDatabaseThroughTheAPI(t *testing.T) {
	summary := func(compacts bool) string {
		r := newRun(10 * s).withAPI(history.ViaAPI)
		r.cluster.Compaction = s
		for i, key := range []string{"a", "a", "a", "a", "a", "b", "c"} {
			r.apiCall(time.Duration(i)*s, apiPut(key, 1, int64(1+i/5)<<20), history.Succeeded, stored(int64(i+2)))
			r.apiCall(time.Duration(i)*s, apiPut(key, 1, 9<<20), history.Succeeded, history.Response{Status: 409})
			if compacts {
				r.scrape(time.Duration(i)*s+500*ms, "m0", history.Metrics{Compactions: new(float64(i))})
			}
		}
		r.status(9*s, "m0", history.Status{Leader: "m0", DBSize: 9 << 20, DBInUse: 9 << 20, Alarms: []string{"NOSPACE"}})
		for _, f := range r.evaluate(t).Findings {
			if f.ID == "quota-exceeded" {
				return f.Evidence
			}
		}
		return ""
	}
	wantText(t, summary(false), "5MiB of live data and 4MiB of history")
	wantText(t, summary(true), "5MiB of live data and 0B of history")
}
