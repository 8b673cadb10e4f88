package load

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// A driver runs one part of a workload: it takes operations from the pattern when they are
// due, and has the API servers carry them out.
type driver struct {
	part
	load    *Load
	pattern plan.Pattern
	// dir starts the keys of its resource.
	dir string
	// upstreams and queues have an entry for each API server, imitated or real.
	upstreams []upstream
	queues    []*queue
	balancer  balancer
	// watchGroup and streams are empty for most workloads. streaming is set once the streams run.
	watchGroup *watchGroup
	streams    []plan.WatchStream
	streaming  atomic.Bool
	deadlines  deadlines
	leftovers  leftovers
	sample     keySample
	// preloaded counts the objects that the members started with.
	preloaded int
}

// An upstream is an API server, as one driver reaches it.
type upstream struct {
	// member is the one behind it, or empty if there are several.
	member   string
	health   *health
	newStore func(etcdclient.Cause) plan.Store
	// dialWatchers makes a connection for watchers that are the workload's own.
	dialWatchers func(slow bool) (watcherFactory, error)
}

func (l *Load) newDriver(p part, pattern plan.Pattern) (d *driver, err error) {
	d = &driver{
		part: p, load: l, pattern: pattern,
		deadlines: deadlines{parent: l.operations}, balancer: balancer{delay: l.config.FailoverDelay},
	}
	if p.workload.ViaAPI {
		l.noteLeftOut(p)
		d.dir = l.real.dialer.Dir(p.shape.Resource)
		if d.upstreams, err = l.real.upstreams(p); err != nil {
			return nil, err
		}
	} else {
		d.dir = l.keys.Dir(p.shape.Resource)
		d.upstreams = l.imitatedUpstreams(p)
	}
	for _, server := range d.upstreams {
		d.balancer.servers = append(d.balancer.servers, server.health)
		d.queues = append(d.queues, newQueue(d.shape.Workers(), func() func(*job) {
			s := server.newStore(d.cause(history.PurposeLoad))
			return func(j *job) { d.execute(j, server, s) }
		}))
	}
	if d.pattern.Connect != nil {
		if d.streams, err = d.pattern.Connect(d.etcdEnv()); err != nil {
			return nil, err
		}
	}
	d.watchGroup, err = newWatchGroup(d.shape, d.upstreams)
	return d, err
}

// noteLeftOut says once for a workload what it does not send.
func (l *Load) noteLeftOut(p part) {
	if w := p.workload; len(w.LeftOut) > 0 && p.shape.Label == w.Shapes[0].Label {
		l.rec.Append(&history.Notice{Time: l.rec.Now(), ID: "left-out-via-api", Text: fmt.Sprintf(
			"Workload %q went via the API, and so without its objects below %s. Straight to etcd, it is a heavier load.",
			w.Name, strings.Join(w.LeftOut, ", "))})
	}
}

// imitatedUpstreams gives a part its way through each imitated API server.
func (l *Load) imitatedUpstreams(p part) (upstreams []upstream) {
	for i, server := range l.servers {
		dialWatchers := func(slow bool) (watcherFactory, error) {
			c, err := server.DialWatches(p.workload.Name, slow)
			return func() *watch.Watcher { return server.NewCache(p.shape.Resource, c, p.cause(history.PurposeLoad)) }, err
		}
		upstreams = append(upstreams, upstream{server.Target.Member, l.balancer.servers[i], server.Stores(p.shape), dialWatchers})
	}
	return upstreams
}

func (d *driver) etcdEnv() plan.EtcdEnv {
	l := d.load
	return plan.EtcdEnv{
		Dir: d.dir, Prefix: l.config.Prefix, Guest: l.config.Guest, NextLeaseID: l.nextLeaseID,
		Alone:    l.config.Prefix == "" && len(l.config.Workloads) == 1 && l.config.RealServers == nil,
		NewValue: func(size int) []byte { return l.values.Encode(nil, d.shape.Resource, size, plan.Nobody) },
		DialStream: func(number int, slow bool) (*etcdclient.Client, error) {
			return l.servers[number%len(l.servers)].DialWatches(fmt.Sprintf("%s/stream%d", d.workload.Name, number), slow)
		},
	}
}

// openLoop submits each operation at its time, whatever became of the earlier
// ones. When it is late it skips none, and each keeps the time that it was due.
func (d *driver) openLoop(ctx context.Context, start, end time.Duration) {
	wait, release := pace.NewAlarm(ctx)
	defer release()
	for offset := range d.shape.Pace.Schedule(end-start, stagger(d.load.config.Shard, d.shape.Phase)) {
		op := d.pattern.Next(offset)
		if d.leavesOut(op) && ctx.Err() == nil {
			continue
		}
		j := newJob(op, start+offset)
		if early := j.due - d.load.rec.Now(); (early > 0 && !wait(early)) || ctx.Err() != nil {
			return
		}
		d.submit(j)
	}
}

// stagger gives the part of an operation by which a shard's schedule is late, so that
// shards take turns where they would otherwise all send at the same moments.
func stagger(of history.Shard, phase float64) float64 {
	return (float64(of.Index) + phase) / float64(max(of.Count, 1))
}

// closedLoop keeps a fixed number of operations under way.
func (d *driver) closedLoop(ctx context.Context, start, end time.Duration) {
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
			op := d.pattern.Next(now - start)
			for d.leavesOut(op) {
				op = d.pattern.Next(now - start)
			}
			j := newJob(op, now)
			j.done = next
			// The limit on clients is far below plan.MaxWaiting, so it is not dropped.
			d.submit(j)
		}
	}
	for range d.shape.Clients {
		next()
	}
	sleep.For(ctx, end-d.load.rec.Now())
	planning.Lock()
	defer planning.Unlock()
	over = true
}

// runActors runs the pattern's actors from start to end.
func (d *driver) runActors(ctx context.Context, start, end time.Duration) {
	rec := d.load.rec
	ctx, cancel := context.WithTimeout(ctx, end-rec.Now())
	defer cancel()
	var actors sync.WaitGroup
	for _, act := range d.pattern.Actors {
		actors.Go(func() {
			alarm, release := pace.NewAlarm(ctx)
			defer release()
			done := make(chan struct{}, 1)
			act(&plan.ActorEnv{
				Start: start, Now: rec.Now,
				Wait: func(until time.Duration) bool { return until < end && alarm(until-rec.Now()) },
				Do: func(op plan.Operation, due, deadline time.Duration) (bool, bool) {
					j := &job{Operation: op, due: due, deadline: deadline, done: func() { done <- struct{}{} }}
					if !d.submit(j) {
						return false, true
					}
					select {
					case <-done:
						return j.completed, true
					case <-ctx.Done():
						return false, false
					}
				},
				Announce: func(change history.Leadership) {
					change.Time = rec.Now()
					change.Workload = d.workload.Name
					rec.Append(&change)
				},
			})
		})
	}
	actors.Wait()
}

func (d *driver) leavesOut(op plan.Operation) bool {
	return op.Withheld || op.Implied && d.workload.ViaAPI
}

// submit reports false if it dropped the job, whose done is then not called.
func (d *driver) submit(j *job) bool {
	d.sample.note(j.Object)
	now := d.load.rec.Now()
	server := d.balancer.pick(j.Object.Number, now)
	if !d.queues[server].submit(j) {
		j.queued = true
		d.record(j, d.upstreams[server], now, now, history.Dropped, "too many operations were waiting")
		return false
	}
	return true
}

// execute carries out a job. Its deadline counts from when it was due, as that of
// a request does from when it reaches the API server.
func (d *driver) execute(j *job, server upstream, s plan.Store) {
	rec := d.load.rec
	started := rec.Now()
	left := j.due + j.deadline - started
	if left <= 0 || d.load.operations.Err() != nil {
		d.record(j, server, started, started, history.Expired, "it was still waiting for earlier operations")
		return
	}
	ctx, release := d.deadlines.after(left)
	changes := s.Changes()
	err := j.Do(ctx, s, j.Operation)
	ended := rec.Now()
	release()
	d.load.lastEnd.Store(int64(ended))

	switch {
	case err == nil:
		j.completed = true
		j.unchanged = !j.Read && s.Changes() == changes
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
	if j.Removes && ending != history.Completed {
		d.leftovers.add(j.Object, ended)
	}
	op := history.Operation{
		Time: ended, Workload: d.workload.Name, Kind: d.shape.Label + j.Kind, Object: j.Object.Number,
		Write: !j.Read, Unchanged: j.unchanged, Member: server.member,
		Due: j.due, Started: started, Queued: j.queued, Ending: ending, Error: problem,
	}
	if d.workload.Probe {
		d.load.rec.Append(&history.Probe{Operation: op})
		return
	}
	d.load.rec.Append(&op)
	if j.Carries != "" && d.workload.ViaAPI {
		op.Kind = d.shape.Label + j.Carries
		d.load.rec.Append(&op)
	}
}

// run returns when the last operation has come due. The load started at zero.
func (d *driver) run(ctx context.Context, zero time.Duration) {
	start, end := zero+d.workload.Start, zero+d.workload.End
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { d.watch(ctx, start, end) })
	switch {
	case d.pattern.Next == nil:
		d.runActors(ctx, start, end)
	case d.shape.Pace.Max:
		d.closedLoop(ctx, start, end)
	default:
		d.openLoop(ctx, start, end)
	}
}

// A part is one shape of a workload, and has a driver of its own.
type part struct {
	workload plan.Workload
	shape    plan.Shape
}

// parts lists those of the probe and of all workloads, with their shapes completed.
func (c Config) parts() (parts []part, err error) {
	workloads := c.Workloads
	if c.RealServers != nil && c.RealServers.Probe {
		workloads = append([]plan.Workload{probe(c.Duration)}, workloads...)
	}
	bytes := map[plan.Resource]float64{}
	for _, w := range workloads {
		if w.ViaAPI && c.RealServers == nil {
			return nil, fmt.Errorf("%s goes via the API, and there is no API server", titleOf(w))
		}
		for _, s := range w.Shapes {
			bytes[s.Resource] += bytesKept(s, w.End-w.Start)
			parts = append(parts, part{w, s})
		}
	}
	// objectsToList is the population of lists that would otherwise find nothing.
	const objectsToList = 1000
	shards := max(c.Shard.Count, 1)
	for i := range parts {
		s := &parts[i].shape
		if s.Lists && bytes[s.Resource] == 0 {
			s.Objects = (objectsToList + shards - 1) / shards
			bytes[s.Resource] = float64(s.Objects * s.Size)
		}
		s.ResourceBytes = bytes[s.Resource]
	}
	return parts, nil
}

// bytesKept estimates what a part that lasts for length will keep in its resource.
func bytesKept(s plan.Shape, length time.Duration) float64 {
	rate := s.Pace.Peak()
	if s.Pace.Max {
		// A guess at what etcd takes. It only bounds memory.
		rate = 10_000
	}
	if s.TTL > 0 {
		length = min(length, s.TTL)
	}
	return (float64(s.Objects) + s.Growth*rate*length.Seconds()) * float64(s.Size)
}

func (p part) cause(purpose history.Purpose) etcdclient.Cause {
	if p.workload.Probe {
		return etcdclient.Background
	}
	return etcdclient.Cause{Purpose: purpose, Workload: p.workload.Name}
}

// titleOf names a workload in a message.
func titleOf(w plan.Workload) string {
	if w.Probe {
		return "the probe of the API servers"
	}
	return fmt.Sprintf("workload %q", w.Name)
}

// probe stands for a person with kubectl, who reads a ConfigMap and writes it back.
// It has enough of them that a request which hangs for etcd's own 7 s holds up no other.
func probe(duration time.Duration) plan.Workload {
	const rate, count, size = 10, 100, 300
	objects, turn := plan.NewObjects(plan.ProbeName+"/probe-", count), 0
	next := func(time.Duration) plan.Operation {
		turn = (turn + 1) % count
		return plan.Operation{Kind: "apply", Object: &objects[turn], Size: size, Do: plan.GetAndUpdate}
	}
	return plan.Workload{
		Name: plan.ProbeName, End: duration, ViaAPI: true, Probe: true,
		Shapes:     []plan.Shape{{Resource: plan.ConfigMaps, Pace: pace.Steady(rate), Objects: count, Size: size}},
		NewPattern: func(plan.Env) plan.Pattern { return plan.Pattern{Population: plan.Creates(objects, size), Next: next} },
	}
}
