package traffic

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// sending says whose a request was, and when it left.
type sending struct {
	// workload is its index in Traffic.numbered. A pointer would cost the collector time.
	workload int
	time     time.Duration
}

// call is a request that has no answer yet. Its record is gone by then, so it keeps what
// each reader needs of it.
type call struct {
	// sending has no workload unless the call is measured: that of the load, or of a probe.
	sending
	// owner names the workload that it came from, whatever its purpose.
	member, owner string
	guarded, api  bool

	// effect is known for the load, and so are the names of its puts, as watchLag knows them.
	effect    effect
	mayDelete bool
	named     []putName

	// These are for the signals. puts holds those of a transaction's first branch, and
	// deletes is the key of a delete through the API.
	needsQuorum bool
	puts        []keySize
	deletes     string
	compactTo   int64
	list        *listCalls

	// These are for the write volume.
	grant bool
	write pendingWrite
}

// send and answer are the one place that pairs calls with their answers.
func (t *Traffic) send(r *history.Call) error {
	t.now = r.Time
	if len(t.spareCalls) == 0 {
		t.spareCalls = append(t.spareCalls, new(call))
	}
	last := len(t.spareCalls) - 1
	c := t.spareCalls[last]
	t.spareCalls = t.spareCalls[:last]
	*c = call{
		sending: sending{time: r.Time}, member: r.Member, owner: r.Workload,
		guarded: r.Request.Txn != nil, api: r.API,
		puts: c.puts[:0], named: c.named[:0], effect: effect{then: c.effect.then[:0], otherwise: c.effect.otherwise[:0]},
	}
	*t.inFlight.add(r.ID) = c
	if r.API && r.Request.Delete != nil {
		c.deletes = r.Request.Delete.Key
	}
	c.read(&r.Request)
	t.Signals.Demand.send(c, &r.Request)
	t.Volume.send(c, &r.Request)
	if ofProbe(r) {
		c.workload = t.API.Probes.number
		t.recent.latest = max(t.recent.latest, r.Time)
	}
	if r.Purpose != history.PurposeLoad {
		return nil
	}
	w, err := t.workloadNamed(r.Workload)
	if err != nil {
		return err
	}
	c.workload = w.number
	c.effect.read(&r.Request)
	c.mayDelete = c.effect.mayDelete()
	// That time decides for its answer and its events too, which are counted no sooner.
	t.recent.latest = max(t.recent.latest, r.Time)
	t.recent.calls = append(t.recent.calls, c.sending)
	t.watchLag.send(c, &r.Request)
	return nil
}

// noSpace is in etcd's refusal, and in a real API server's answer that passes it on.
const noSpace = "database space exceeded"

func (t *Traffic) answer(r *history.Answer) {
	t.Signals.Backlog.answer(r)
	c := t.inFlight.remove(r.Call)
	if c == nil {
		return
	}
	t.spareCalls = append(t.spareCalls, c)
	t.Signals.answer(c, r)
	t.Volume.answer(c, r, t.Timeline)
	if c.workload == 0 {
		return
	}
	succeeded := r.Outcome == history.Succeeded
	wrote := succeeded && (c.effect.changed(&r.Response) || c.api && c.effect.delete && markedForDeletion(&r.Response))
	if !succeeded && strings.Contains(r.Error, noSpace) {
		t.full = r.Time
	} else if succeeded && t.full != 0 && c.time > t.full && c.effect.stored(&r.Response) {
		t.full = 0
	}
	conflict := c.guarded && !r.Response.Succeeded
	if c.api {
		conflict = r.Response.Status == http.StatusConflict
	}
	t.recent.answers = append(t.recent.answers, answered{
		sending: c.sending, took: r.Time - c.time, status: r.Response.Status,
		succeeded: succeeded, wrote: wrote, conflict: conflict,
	})
	t.watchLag.answer(c, wrote, r)
}

// oldestCall is when the first was sent of those that have no answer yet.
func (t *Traffic) oldestCall() time.Duration {
	oldest := timeline.NotYet
	for c := range t.inFlight.values {
		oldest = min(oldest, (*c).time)
	}
	return oldest
}

// effect is as much of a request as it takes to tell from the answer whether a
// key changed.
type effect struct {
	put, delete bool
	// then and otherwise are the branches of a transaction.
	then, otherwise []effect
}

// read fills an effect whose branches are empty, and reuses their memory.
func (e *effect) read(r *history.Request) {
	e.put = r.Put != nil
	e.delete = r.Delete != nil
	if r.Txn != nil {
		e.then = appendEffects(e.then, r.Txn.Then)
		e.otherwise = appendEffects(e.otherwise, r.Txn.Else)
	}
}

// appendEffects leaves out the reads at the end of a branch, which is mostly all of
// the second.
func appendEffects(effects []effect, requests []history.Request) []effect {
	for i := range requests {
		if requests[i].Range == nil {
			effects = append(effects, make([]effect, i+1-len(effects))...)
			effects[i].read(&requests[i])
		}
	}
	return effects
}

func (e effect) mayDelete() bool {
	return e.delete || slices.ContainsFunc(e.then, effect.mayDelete) || slices.ContainsFunc(e.otherwise, effect.mayDelete)
}

// markedForDeletion says whether the reply to a delete through the API is that of a pod which it
// rewrote, to mark it for deletion.
func markedForDeletion(reply *history.Response) bool {
	return reply.Count == 0 && len(reply.KVs) > 0 && reply.Revision > 0
}

// changed says whether a request with the given reply changed a key.
func (e *effect) changed(reply *history.Response) bool {
	if e.put || e.delete && reply.Count > 0 {
		return true
	}
	branch := e.otherwise
	if reply.Succeeded {
		branch = e.then
	}
	for i := range branch {
		if step := &branch[i]; step.put || i < len(reply.Responses) && step.changed(&reply.Responses[i]) {
			return true
		}
	}
	return false
}

// stored says whether a request with the given reply put a value.
func (e effect) stored(reply *history.Response) bool {
	branch := e.otherwise
	if reply.Succeeded {
		branch = e.then
	}
	return e.put || slices.ContainsFunc(branch, func(step effect) bool { return step.put })
}
