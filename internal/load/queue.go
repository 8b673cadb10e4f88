package load

import (
	"context"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// A job is an operation that has come due.
type job struct {
	plan.Operation
	due time.Duration
	// queued is set if it had to wait for earlier jobs.
	queued bool
	// deadline counts from due.
	deadline time.Duration
	// done, if not nil, is called when the job has ended, with completed set. It may
	// submit another job, and must not wait.
	done      func()
	completed bool
	// unchanged is set for a write that completed without changing anything.
	unchanged bool
	// behind is the next job on the same object.
	behind *job
}

func newJob(op plan.Operation, due time.Duration) *job {
	if op.Read {
		return &job{Operation: op, due: due, deadline: plan.ReadDeadline}
	}
	return &job{Operation: op, due: due, deadline: plan.WriteDeadline}
}

// A queue runs one workload's jobs at one API server: those on one object in
// order, and the others at once, up to a limit of workers.
type queue struct {
	limit int
	// newWorker returns the function with which one goroutine runs its jobs.
	newWorker func() func(*job)
	running   sync.WaitGroup

	mu sync.Mutex
	// last holds the latest job of each object that has any.
	last map[*plan.Object]*job
	// ready holds the jobs that wait only for a worker, oldest first.
	ready   []*job
	waiting int
	workers int
	// idle is a stack, so that a light load keeps using the same warm goroutines.
	idle   []chan *job
	closed bool
}

func newQueue(limit int, newWorker func() func(*job)) *queue {
	return &queue{limit: limit, newWorker: newWorker, last: map[*plan.Object]*job{}}
}

// submit never waits. It reports false if there is no room for the job.
func (q *queue) submit(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == plan.MaxWaiting {
		return false
	}
	earlier := q.last[j.Object]
	q.last[j.Object] = j
	switch {
	case earlier != nil:
		earlier.behind = j
		j.queued = true
		q.waiting++
	case len(q.idle) > 0:
		q.idle[len(q.idle)-1] <- j
		q.idle = q.idle[:len(q.idle)-1]
	case q.workers < q.limit:
		q.workers++
		q.running.Go(func() { q.work(j) })
	default:
		j.queued = true
		q.ready = append(q.ready, j)
		q.waiting++
	}
	return true
}

func (q *queue) work(j *job) {
	run := q.newWorker()
	inbox := make(chan *job, 1)
	for j != nil {
		run(j)
		q.finish(j, inbox)
		if j.done != nil {
			j.done()
		}
		j = <-inbox
	}
}

// finish arranges for the worker's inbox to get its next job, or nil at the end.
func (q *queue) finish(j *job, inbox chan *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.behind != nil {
		q.ready = append(q.ready, j.behind)
	} else {
		delete(q.last, j.Object)
	}
	switch {
	case len(q.ready) > 0:
		q.waiting--
		inbox <- q.ready[0]
		q.ready[0] = nil
		q.ready = q.ready[1:]
	case q.closed:
		inbox <- nil
	default:
		q.idle = append(q.idle, inbox)
	}
}

// close waits until every job has run. Nothing is submitted after it.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	for _, inbox := range q.idle {
		inbox <- nil
	}
	q.idle = nil
	q.mu.Unlock()
	q.running.Wait()
}

const (
	// A deadline that is at least sharedFrom away is put off by less than
	// deadlineStep, which is a thousandth of that.
	sharedFrom   = 10 * time.Second
	deadlineStep = 10 * time.Millisecond
)

// deadlines gives operations whose deadlines are far off and nearly the same one
// context, and so one timer, between them.
type deadlines struct {
	parent context.Context

	mu     sync.Mutex
	latest *sharedDeadline
}

type sharedDeadline struct {
	ctx context.Context
	at  time.Time
	// users counts the operations, and one more while it is the latest.
	users   int
	cancel  context.CancelFunc
	release context.CancelFunc
}

// after is like context.WithTimeout, but release must be called exactly once, and
// need not end the context.
func (d *deadlines) after(timeout time.Duration) (ctx context.Context, release context.CancelFunc) {
	if timeout < sharedFrom {
		return context.WithTimeout(d.parent, timeout)
	}
	wanted := time.Now().Add(timeout)
	d.mu.Lock()
	defer d.mu.Unlock()
	if old := d.latest; old == nil || old.at.Before(wanted) || old.at.Sub(wanted) > deadlineStep {
		if old != nil {
			old.leave()
		}
		d.latest = d.open(wanted.Add(deadlineStep))
	}
	d.latest.users++
	return d.latest.ctx, d.latest.release
}

func (d *deadlines) open(at time.Time) *sharedDeadline {
	s := &sharedDeadline{at: at, users: 1}
	s.ctx, s.cancel = context.WithDeadline(d.parent, at)
	s.release = func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		s.leave()
	}
	return s
}

func (s *sharedDeadline) leave() {
	if s.users--; s.users == 0 {
		s.cancel()
	}
}
