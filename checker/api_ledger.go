package checker

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// apiLedger holds what went through real API servers, and the direct calls on their keys.
type apiLedger struct {
	plane history.ControlPlane
	// restore is the first one. Nothing that follows it is kept.
	restore *history.Restore
	// stopped is set at that, or when a violation has had its aftermath.
	stopped bool
	// etcd is the first epoch's ledger, which has the faults, the hints and the limits.
	etcd *ledger
	// latest is the last time that was read, and loaded counts calls, showings and messages.
	latest time.Duration
	loaded int
	// closingBegun is set by the first call of the closing phase.
	closingBegun bool
	past         apiPast

	keyspace
	calls    sparse[opID, apiCall]
	messages sparse[messageID, apiMessage]
	watches  []*apiWatch
	senders  names[sender]
	objects  map[keyID]*object
	shown    map[keyRevision]*objectVersion
	// findings are those that reading alone shows, except while a cut is judged.
	findings

	// waiting holds the calls that have no answer yet, and streams every watch. Those
	// that came after it stopped, and the forgotten watches, have an empty entry.
	waiting map[uint64]awaited
	streams map[uint64]*apiWatch
}

// awaited is a call without an answer. A direct transaction has a part for each delete.
type awaited struct {
	parts []*apiCall
	// shared is set if the replay has the call too.
	shared bool
}

type verb uint8

const (
	getVerb verb = iota
	listVerb
	createVerb
	updateVerb
	patchVerb
	deleteVerb
	// memberList and directDelete go straight to etcd.
	memberList
	directDelete
)

// apiCall is a call with its answer.
type apiCall struct {
	call       uint64
	self       witness
	sender     int32
	start, end time.Duration
	key, until keyID
	value      value
	// asked is an update's guard, or the revision that a page asks for.
	asked int64
	// revision is that of the answer.
	revision int64
	status   int64
	error    string
	shown    []*objectVersion
	// listed is the length of shown, which a judged page gives up.
	listed int
	// floor and ceiling bound the revisions at which it can have found the store.
	floor, ceiling int64
	// placed is the first version known to have the value that it writes.
	placed  *objectVersion
	verb    verb
	outcome outcome
	// done is set if the answer says that it wrote or removed.
	done, more bool
	// doubtful is set for a 409 or a 404 that the call's own first attempt may have caused.
	doubtful bool
	// repeatable is set for a write that may have taken effect at more than its placed version.
	repeatable bool
	// unconditional is set for a direct delete that runs if its call's compares hold.
	unconditional bool
	// ripe is set if the present cut is the last to judge it, and judged after that cut. A judged
	// call may still be a cause. One that is folded into its object is only evidence.
	ripe, judged, folded bool
	// excused is set for a write that was unseen behind a cut, and so may have excused an answer.
	excused bool
}

func (c *apiCall) puts() bool { return c.verb >= createVerb && c.verb <= patchVerb }

// mayHaveActed reports whether a write or delete did, or still may do, what it asked for.
func (c *apiCall) mayHaveActed() bool { return c.outcome == open || c.done || c.doubtful }

// at is the revision whose state a page shows.
func (c *apiCall) at() int64 {
	if c.asked > 0 {
		return c.asked
	}
	return c.revision
}

type apiWatch struct {
	stream
	key, until keyID
	first      int64
	opened     time.Duration
	messages   []messageID
	canceled   bool
	// from is the revision below which its messages have been forgotten.
	from int64
	// The last cut found that it had delivered all up to complete, and that what it had yet to
	// deliver lay no lower than awaits.
	complete, awaits int64
	// ended is never while it may deliver more.
	ended time.Duration
	// begun is set once a cut has reckoned with it.
	begun bool
	// awaited is the revision that it had not reached when the client gave up.
	awaited int64
	gaveUp  time.Duration
}

// apiMessage is an event, or a bookmark if it has no version.
type apiMessage struct {
	watch    *apiWatch
	time     time.Duration
	revision int64
	version  *objectVersion
	// value is what the event showed, which for a deletion is the last value.
	value          value
	added, deleted bool
	// judged is set once what it says of its version has been checked for good.
	judged bool
}

// routeToAPI reports whether a record concerns only the API's ledger.
func (ld *loader) routeToAPI(record history.Record) (taken bool, err error) {
	if ld.api != nil {
		return ld.api.add(record)
	}
	switch r := record.(type) {
	case *history.ControlPlane:
		ld.api = &apiLedger{
			plane: history.ControlPlane{Registry: r.Registry, EventTTL: r.EventTTL}, restore: ld.restore,
			stopped: ld.restore != nil, etcd: ld.first, past: newAPIPast(),
			objects: map[keyID]*object{}, shown: map[keyRevision]*objectVersion{},
			waiting: map[uint64]awaited{}, streams: map[uint64]*apiWatch{},
		}
		return true, nil
	case *history.Call:
		taken = r.API
	case *history.WatchCall:
		taken = r.API
	}
	if taken {
		err = errors.New("the Kubernetes API is called before a control plane is described")
	}
	return taken, err
}

func (l *apiLedger) add(record history.Record) (taken bool, err error) {
	l.stopped = l.stopped || l.hasHadAftermath()
	switch r := record.(type) {
	case *history.Call:
		return l.addCall(r)
	case *history.Answer:
		call, is := l.waiting[r.Call]
		delete(l.waiting, r.Call)
		for _, c := range call.parts {
			if r.Time < c.start {
				return true, fmt.Errorf("call %d is answered before it is made", r.Call)
			}
			if c.judged {
				l.holdTime(c.start)
			} else if !l.stopped {
				l.arrive(r.Time)
				l.addAnswer(c, r)
			}
		}
		return is && !call.shared, nil
	case *history.WatchCall:
		if r.API {
			return true, l.addWatch(r)
		}
		_, taken = l.streams[r.Stream]
	case *history.WatchAnswer:
		var w *apiWatch
		if w, taken = l.streams[r.Stream]; taken && l.follows(w, r.Time) {
			l.addMessage(w, r)
		}
	case *history.WatchEnd:
		var w *apiWatch
		if w, taken = l.streams[r.Stream]; taken && l.follows(w, r.Time) {
			w.ended = r.Time
			if !w.canceled {
				w.awaited, w.gaveUp = r.Awaited, r.Time
			}
		}
	case *history.Fault:
		if r.Stage != history.FaultStarting {
			l.arrive(r.Time)
		}
	case *history.Membership:
		l.arrive(r.Time)
	case *history.Restore:
		if !l.stopped {
			l.restore, l.stopped = new(*r), true
		}
	}
	return taken, nil
}

// follows reports whether a record of a watch is to be kept.
func (l *apiLedger) follows(w *apiWatch, t time.Duration) bool {
	if l.stopped {
		return false
	}
	l.arrive(t)
	if w == nil || w.ended <= l.past.time {
		l.holdAll()
	}
	return w != nil
}

func (l *apiLedger) addCall(r *history.Call) (taken bool, err error) {
	if _, is := l.waiting[r.ID]; is {
		return true, fmt.Errorf("two calls have the ID %d", r.ID)
	}
	var parts []apiCall
	switch read := r.Request.Range; {
	case r.API:
		part, ok := l.translate(&r.Request)
		if !ok {
			return true, fmt.Errorf("call %d is no request of the Kubernetes API", r.ID)
		}
		parts, taken = append(parts, part), true
	case read != nil && r.Purpose == history.PurposeClosing && read.KeysOnly && read.Revision > 0 && strings.HasPrefix(read.Key, l.plane.Registry):
		parts, taken = append(parts, apiCall{verb: memberList, key: l.keyID(read.Key), until: l.endID(read.End), asked: read.Revision}), true
	default:
		if parts = l.directDeletes(&r.Request, 0); len(parts) == 0 {
			return false, nil
		}
	}
	call := awaited{shared: !taken}
	if !l.stopped {
		l.arrive(r.Time)
		l.closingBegun = l.closingBegun || r.Purpose == history.PurposeClosing
		for _, part := range parts {
			part.call, part.start, part.end, part.self = r.ID, r.Time, never, (l.calls.last + 1).witness()
			part.sender = l.senders.id(sender{r.Client, r.Member, r.Purpose})
			call.parts = append(call.parts, l.calls.at(l.calls.add(part)))
			if part.verb == deleteVerb {
				l.object(part.key).openDeletes++
			}
		}
	}
	l.waiting[r.ID] = call
	return taken, nil
}

// translate undoes the table in the description of history.ControlPlane.
func (l *apiLedger) translate(r *history.Request) (c apiCall, ok bool) {
	switch t := r.Txn; {
	case r.Range != nil && r.Range.End == "":
		return apiCall{verb: getVerb, key: l.keyID(r.Range.Key)}, true
	case r.Range != nil:
		return apiCall{verb: listVerb, key: l.keyID(r.Range.Key), until: l.endID(r.Range.End), asked: r.Range.Revision}, true
	case r.Delete != nil:
		return apiCall{verb: deleteVerb, key: l.keyID(r.Delete.Key)}, r.Delete.End == ""
	case t == nil || len(t.If) != 1 || len(t.Then) != 1 || t.Then[0].Put == nil || t.If[0].Field != history.FieldModRevision:
		return c, false
	}
	guard, put := r.Txn.If[0], r.Txn.Then[0].Put
	c = apiCall{verb: updateVerb, key: l.keyID(put.Key), value: valueOf(put.Value), asked: guard.Number}
	switch {
	case guard.Relation == history.Greater && guard.Number == 0:
		c.verb = patchVerb
	case guard.Relation != history.Equal:
		return c, false
	case guard.Number == 0:
		c.verb = createVerb
	}
	return c, true
}

// directDeletes returns the deletes in a request that reach into the registry. A depth
// above one stands for any branch of which the answer does not plainly say that it ran.
func (l *apiLedger) directDeletes(r *history.Request, depth int) (parts []apiCall) {
	if d, registry := r.Delete, l.plane.Registry; d != nil &&
		(strings.HasPrefix(d.Key, registry) || d.Key < registry && (d.End == "\x00" || d.End > registry)) {
		return []apiCall{{verb: directDelete, key: l.keyID(d.Key), until: l.endID(d.End), unconditional: depth <= 1}}
	}
	if r.Txn != nil {
		for i := range r.Txn.Then {
			parts = append(parts, l.directDeletes(&r.Txn.Then[i], depth+1)...)
		}
		for i := range r.Txn.Else {
			parts = append(parts, l.directDeletes(&r.Txn.Else[i], depth+2)...)
		}
	}
	return parts
}

func (l *apiLedger) addAnswer(c *apiCall, a *history.Answer) {
	r := &a.Response
	c.end, c.error, c.status = a.Time, a.Error, r.Status
	switch outcomeOf(c, a) {
	case history.Succeeded:
	case history.Failed:
		c.outcome = refused
		return
	default:
		return
	}
	c.outcome, c.revision, c.more = succeeded, r.Revision, r.More
	if (c.verb == listVerb || c.verb == memberList || c.verb == directDelete) && c.at() < l.past.revision {
		l.holdRevision(c.at())
	}
	c.doubtful = (c.status == statusConflict || c.status == statusNotFound) && l.mayHaveResent(c)
	if c.verb == deleteVerb {
		l.object(c.key).openDeletes--
	}
	switch {
	case c.verb == directDelete:
		c.done = true
		c.unconditional = c.unconditional && (r.Succeeded || r.Count > 0)
	case c.verb == deleteVerb && (r.Count > 0 || c.doubtful):
		o := l.object(c.key)
		c.done = r.Count > 0
		o.lastRemoval = max(o.lastRemoval, c.end)
	case c.puts():
		if c.done = r.Succeeded; c.done && c.revision > 0 {
			l.place(c)
		}
	default:
		c.listed = len(r.KVs)
		c.shown = make([]*objectVersion, len(r.KVs))
		for i, kv := range r.KVs {
			c.shown[i] = l.show(l.keyID(kv.Key), kv.ModRevision, sight{value: valueOf(kv.Value), blank: c.verb == memberList}, c.end, c.self)
		}
	}
}

// place notes the version that a write's answer names.
func (l *apiLedger) place(c *apiCall) {
	// A write to a pod whose grace period is over stores nothing, but removes the pod. It is
	// answered as a success, with the resourceVersion that it found.
	if o := l.object(c.key); o.pod && c.verb != createVerb && (o.openDeletes > 0 || o.lastRemoval >= c.start) {
		l.show(c.key, c.revision, sight{blank: true}, c.end, c.self)
		return
	}
	c.placed = l.show(c.key, c.revision, sight{value: c.value}, c.end, c.self)
	if c.placed.settled {
		l.holdRevision(c.revision)
	}
	if c.placed.value == c.value {
		c.placed.writer, c.placed.origin = c, ownWrite
	}
}

func (l *apiLedger) addWatch(r *history.WatchCall) error {
	switch _, known := l.streams[r.Stream]; {
	case r.Create == nil && known:
	case r.Create == nil || known || r.Create.Revision <= 0:
		return fmt.Errorf("watch stream %d of the Kubernetes API does not hold one watch from a given revision", r.Stream)
	case l.stopped:
		l.streams[r.Stream] = nil
	default:
		w := &apiWatch{
			stream: stream{id: r.Stream, client: r.Client, member: r.Member},
			key:    l.keyID(r.Create.Key), until: l.endID(r.Create.End), first: r.Create.Revision, opened: r.Time,
			from: r.Create.Revision, awaits: math.MaxInt64, ended: never,
		}
		l.streams[r.Stream], l.watches = w, append(l.watches, w)
	}
	return nil
}

func (l *apiLedger) addMessage(w *apiWatch, r *history.WatchAnswer) {
	if kindOf(r) == progressMessage {
		w.messages = append(w.messages, l.messages.add(apiMessage{watch: w, time: r.Time, revision: r.Revision}))
	}
	for _, e := range r.Events {
		m := apiMessage{watch: w, time: r.Time, revision: e.KV.ModRevision, added: e.KV.Version == 1, deleted: e.Delete}
		s := sight{tombstone: e.Delete}
		if !e.Delete {
			s.value = valueOf(e.KV.Value)
			m.value = s.value
		} else if e.Prev != nil {
			m.value = valueOf(e.Prev.Value)
		}
		m.version = l.show(l.keyID(e.KV.Key), m.revision, s, r.Time, (l.messages.last + 1).witness())
		w.messages = append(w.messages, l.messages.add(m))
	}
	w.canceled = w.canceled || r.Canceled
}

// show notes that an answer or an event showed a version.
func (l *apiLedger) show(key keyID, revision int64, s sight, at time.Duration, by witness) *objectVersion {
	l.loaded++
	v := l.shown[keyRevision{key, revision}]
	if v == nil {
		o := l.object(key)
		if o.trimmed && revision < o.versions[0].revision {
			l.holdRevision(revision)
		}
		v = &objectVersion{
			sight: s, object: o, revision: revision, seen: at, first: by, past: newVersionPast(revision, by),
		}
		l.shown[keyRevision{key, revision}], o.versions = v, append(o.versions, v)
	}
	switch first := v.first; {
	case v.tombstone != s.tombstone || v.value != s.value && !v.blank && !s.blank:
		r := l.categoryOf(by)
		if l.isWrite(by) {
			if r = l.categoryOf(first); l.isWrite(first) {
				r = misplacedWrite
			}
		}
		l.object(key).stamped = true
		l.blame(RuleWrongRead, key, r, func() string {
			return fmt.Sprintf("%s has two different contents at resourceVersion %d", l.quote(key), revision)
		}, first, by)
		return v
	case v.blank:
		if v.settled && !s.blank {
			l.holdRevision(revision)
		}
		v.sight = s
	}
	if at < v.seen {
		v.seen, v.first = at, by
	}
	v.object.stamped = v.object.stamped || s.value != 0
	return v
}

func (l *apiLedger) object(key keyID) *object {
	o := l.objects[key]
	if o == nil {
		in := func(folder string) bool { return strings.HasPrefix(l.name(key), l.plane.Registry+folder) }
		o = &object{key: key, pod: in("pods/"), event: in("events/"), upserts: in("events/") || in("leases/")}
		o.lastRemoval, o.past = -1, newObjectPast()
		o.restart()
		l.noteName(key)
		l.objects[key] = o
	}
	return o
}

func (l *apiLedger) isWrite(w witness) bool { return w > 0 && l.calls.at(opID(w)).puts() }

func (l *apiLedger) closing(c *apiCall) bool {
	return l.senders.at(c.sender).purpose == history.PurposeClosing
}

// categoryOf is the rule that a witness breaks if it is wrong.
func (l *apiLedger) categoryOf(w witness) category {
	if w < 0 {
		return wrongDelivery
	}
	switch c := l.calls.at(opID(w)); {
	case l.closing(c):
		return lostWrite
	case c.verb == listVerb:
		return wrongSnapshot
	}
	return wrongAnswer
}

// served reports whether a call through the API succeeded before the closing phase.
func (l *apiLedger) served() bool {
	for _, c := range l.calls.all() {
		if c.outcome == succeeded && c.verb < memberList && !l.closing(c) {
			return true
		}
	}
	return l.past.cases.single+l.past.cases.lists > 0
}

// blame raises a finding about an object. A list among its witnesses is a cause too,
// so that one wrong list is one finding however many objects it spoils.
func (l *apiLedger) blame(rule Rule, key keyID, r category, what func() string, witnesses ...witness) {
	causes := []cause{key.cause()}
	if i := slices.IndexFunc(witnesses, func(w witness) bool { return w > 0 && l.categoryOf(w) == r && r != wrongAnswer }); i >= 0 {
		causes = append(causes, cause{by: witnesses[i]})
	}
	l.raise(r, func() proof { return proofOf(rule, throughAPI(what()), witnesses...) }, causes...)
}
