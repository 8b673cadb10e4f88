package workload

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// A driver runs one part of a workload: it takes operations from the pattern when they are
// due, and has the API servers carry them out.
type driver struct {
	load    *Load
	spec    Spec
	label   string
	shape   shape
	pattern pattern
	// dir starts the keys of its resource.
	dir string
	// upstreams and queues have an entry for each API server, imitated or real.
	upstreams []upstream
	queues    []*queue
	balancer  balancer
	// watchGroup is empty for most workloads.
	watchGroup *watchGroup
	deadlines  deadlines
}

// An upstream is an API server, as one driver reaches it.
type upstream struct {
	// member is the one behind it, or empty if there are several.
	member   string
	health   *health
	newStore func(etcdclient.Cause) store
}

// newPattern gives each part random numbers of its own, so that its plan stays
// the same when another workload is added.
func newPattern(p part, objects int, seed uint64) pattern {
	name := fnv.New64a()
	_, _ = name.Write([]byte(p.label + p.spec.Name))
	return p.plan(env{name: p.spec.Name, objects: objects, random: rand.New(rand.NewPCG(seed, name.Sum64()))})
}

func (l *Load) newDriver(p part, shape shape) (d *driver, err error) {
	d = &driver{load: l, spec: p.spec, label: p.label, shape: shape, pattern: newPattern(p, shape.objects, l.config.Seed)}
	d.deadlines.parent, d.balancer.delay = l.operations, l.config.FailoverDelay
	if d.spec.ViaAPI() {
		d.dir = l.real.dialer.Dir(kindOf[shape.resource])
		d.upstreams, err = l.real.upstreams(p, shape)
	} else {
		d.dir, d.upstreams = l.keys.dir(shape.resource), l.imitatedUpstreams(shape)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range d.upstreams {
		d.balancer.servers = append(d.balancer.servers, f.health)
		d.queues = append(d.queues, newQueue(d.shape.workers(), func() func(*job) {
			s := f.newStore(d.cause(history.PurposeLoad))
			return func(j *job) { d.execute(j, f, s) }
		}))
	}
	if mix, is := d.pattern.(*apiMix); is {
		if err := mix.connect(l); err != nil {
			return nil, err
		}
	}
	d.watchGroup, err = l.newWatchGroup(p, shape)
	return d, err
}

func (d *driver) cause(purpose history.Purpose) etcdclient.Cause {
	if d.spec.probes() {
		return background
	}
	return etcdclient.Cause{Purpose: purpose, Workload: d.spec.Name}
}

// openLoop submits each operation at its time, whatever became of the earlier
// ones. When it is late it skips none, and each keeps the time that it was due.
func (d *driver) openLoop(ctx context.Context, p paced, start, end time.Duration) {
	wait, release := newAlarm(ctx)
	defer release()
	next := func(time.Duration) (operation, bool) { return p.next(), true }
	if t, isThrottled := p.(throttled); isThrottled {
		next = t.nextAt
	}
	for offset := range d.shape.pace.schedule(end-start, d.load.config.stagger()) {
		op, sent := next(offset)
		if (!sent || d.leavesOut(op)) && ctx.Err() == nil {
			continue
		}
		j := newJob(op, start+offset)
		if early := j.due - d.load.rec.Now(); (early > 0 && !wait(early)) || ctx.Err() != nil {
			return
		}
		d.submit(j)
	}
}

// closedLoop keeps a fixed number of operations under way.
func (d *driver) closedLoop(ctx context.Context, p paced, start, end time.Duration) {
	if !sleep.For(ctx, start-d.load.rec.Now()) {
		return
	}
	// A worker that ends one operation submits the next, and as a rule gets it
	// itself, so that no goroutine has to be woken.
	var (
		planning sync.Mutex
		over     bool
		next     func()
	)
	next = func() {
		planning.Lock()
		defer planning.Unlock()
		if now := d.load.rec.Now(); !over && now < end {
			op := p.next()
			for d.leavesOut(op) {
				op = p.next()
			}
			j := newJob(op, now)
			j.done = next
			// The limit on clients is far below maxWaiting, so it is not dropped.
			d.submit(j)
		}
	}
	for range d.shape.clients {
		next()
	}
	sleep.For(ctx, end-d.load.rec.Now())
	planning.Lock()
	defer planning.Unlock()
	over = true
}

func (d *driver) leavesOut(op operation) bool { return op.implied && d.spec.ViaAPI() }

func newJob(op operation, due time.Duration) *job {
	if op.read {
		return &job{operation: op, due: due, deadline: readDeadline}
	}
	return &job{operation: op, due: due, deadline: writeDeadline}
}

// submit reports false if it dropped the job, whose done is then not called.
func (d *driver) submit(j *job) bool {
	now := d.load.rec.Now()
	server := d.balancer.pick(j.object.number, now)
	if !d.queues[server].submit(j) {
		j.queued = true
		d.record(j, d.upstreams[server], now, now, history.Dropped, "too many operations were waiting")
		return false
	}
	return true
}

// execute carries out a job. Its deadline counts from when it was due, as that of
// a request does from when it reaches the API server.
func (d *driver) execute(j *job, server upstream, s store) {
	rec := d.load.rec
	started := rec.Now()
	left := j.due + j.deadline - started
	if left <= 0 || d.load.operations.Err() != nil {
		d.record(j, server, started, started, history.Expired, "it was still waiting for earlier operations")
		return
	}
	ctx, release := d.deadlines.after(left)
	changes := s.changes()
	err := j.do(ctx, s, j.operation)
	ended := rec.Now()
	release()
	d.load.lastEnd.Store(int64(ended))

	switch {
	case err == nil:
		j.completed, j.unchanged = true, !j.read && s.changes() == changes
		d.record(j, server, started, ended, history.Completed, "")
	case d.load.operations.Err() != nil:
		d.record(j, server, started, ended, history.TimedOut, "it had no answer when the run ended")
	case etcdclient.TimedOut(err) || kubeclient.TimedOut(err):
		d.record(j, server, started, ended, history.TimedOut, err.Error())
	default:
		d.record(j, server, started, ended, history.Refused, err.Error())
	}
	if etcdclient.Unavailable(err) || kubeclient.Unavailable(err) {
		server.health.failed(ended)
	}
}

func (d *driver) record(j *job, server upstream, started, ended time.Duration, ending history.Ending, problem string) {
	op := history.Operation{
		Time: ended, Workload: d.spec.Name, Kind: d.label + j.kind, Object: j.object.number, Write: !j.read, Unchanged: j.unchanged,
		Member: server.member,
		Due:    j.due, Started: started, Queued: j.queued, Ending: ending, Error: problem,
	}
	if d.spec.probes() {
		d.load.rec.Append(&history.Probe{Operation: op})
		return
	}
	d.load.rec.Append(&op)
	if j.carries != "" && d.spec.ViaAPI() {
		op.Kind = d.label + j.carries
		d.load.rec.Append(&op)
	}
}

// run returns when the last operation has come due. The load started at zero.
func (d *driver) run(ctx context.Context, zero time.Duration) {
	start, end := zero+d.spec.At, zero+d.spec.end(d.load.config.Duration)
	var watching sync.WaitGroup
	defer watching.Wait()
	stay := end == zero+d.load.config.Duration
	watching.Go(func() { d.watchGroup.run(ctx, d.load, start, end, stay) })
	if mix, is := d.pattern.(*apiMix); is {
		watching.Go(func() { mix.attend(ctx, start, end, stay) })
	}
	switch p := d.pattern.(type) {
	case cast:
		d.runActors(ctx, p, start, end)
	case paced:
		if d.shape.pace.Max {
			d.closedLoop(ctx, p, start, end)
		} else {
			d.openLoop(ctx, p, start, end)
		}
	}
}

// drain waits until every operation has ended.
func (d *driver) drain() {
	for _, q := range d.queues {
		q.close()
	}
}
