// Package run carries out one run and records it. It judges nothing.
//
// Record takes a Plan, which says how to start the cluster but not of what kind that is. The
// phases are populate, load, drain, closing and done. The load, the faults and a sampler all
// append to one recorder, which writes the history. Whatever goes wrong with the cluster
// ends up there as an Abort or a Notice, and the cluster is always stopped.
//
// Three nested contexts end a run early: one stops the load, one also cuts the drain and the
// closing read short, and one gives up at once. A plan may bring a Check, which follows each
// history's file and can end the run by the second.
//
// If events have a cluster of their own, each cluster has a run and a history, kept in step by
// milestones, and the two share any real API servers. The shards of a load are separate
// processes, which wait for one another just before it starts.
package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/load"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/scenarios"
)

const (
	// drainTimeout is how long the run waits for stalled operations when a fault
	// that lasts to the end would keep them stalled until their deadlines.
	drainTimeout = 5 * time.Second
	// recoveryLimit is how long members get to serve again once faults are undone.
	recoveryLimit = time.Minute
	// After an interrupt, operations under way get interruptedDrain to finish, and
	// the cluster gets interruptedClosing to show its final state.
	interruptedDrain   = time.Second
	interruptedClosing = 15 * time.Second
	// crashedClosing is the same after a crash.
	crashedClosing = 3 * time.Second
)

var errCrashed = errors.New("the run ended early, since a member had crashed")

// Plan is one run.
type Plan struct {
	// Scenario has its seed set.
	Scenario *scenarios.Scenario
	// Dir is an empty directory for the results.
	Dir string
	// Start brings the cluster up, and StartEvents the one of Cluster.Events.
	Start, StartEvents func(context.Context, history.Recorder) (cluster.Cluster, error)
	// StartPopulated, if set, stands in for Start when the starting population is large. It is for a
	// cluster that would otherwise be empty, and has no steady state and no real API servers.
	StartPopulated func(context.Context, history.Recorder, cluster.Population) (cluster.Cluster, error)
	// StartControlPlane, if set, brings up real API servers on top of them.
	StartControlPlane func(context.Context, cluster.Storage) (cluster.APIServerSet, error)
	// Shard is nil unless the run takes only a share of the load.
	Shard *Shard
	// Tool is the version of this program.
	Tool string
	// Observe, if set, sees each record. It is called from many goroutines on the
	// path of the load, so it must be quick, and must not keep the record.
	Observe func(history.Record)
	// Check, if set, runs beside the load, once for each history. ObserveCheck, if set, then
	// learns about once a second up to which time all of them have been judged.
	Check        Check
	ObserveCheck func(judged time.Duration)
}

// Record carries out a plan, and writes its history. When interrupt ends, the load stops
// and the final state is read. When ctx ends, that read gives up too. It returns only once
// any Check has.
//
// Trouble with the cluster goes into the history. An error means that the history could not
// be written; if it began, what there is can still be judged.
func Record(ctx, interrupt context.Context, plan Plan) (began bool, err error) {
	s := stopper{ctx: ctx}
	s.stopCtx, s.stop = context.WithCancelCause(interrupt)
	s.loadCtx, s.stopLoad = context.WithCancelCause(s.stopCtx)
	defer s.stop(nil)
	defer context.AfterFunc(ctx, func() { s.stop(context.Cause(ctx)) })()
	runs, err := newRuns(plan, s)
	if err != nil {
		return false, err
	}
	shareServers(runs)
	var recording sync.WaitGroup
	for _, r := range runs {
		r.follow()
		recording.Go(r.record)
	}
	recording.Wait()
	for _, r := range runs {
		err = errors.Join(err, r.rec.close())
	}
	for _, r := range runs {
		r.awaitCheck()
	}
	return true, err
}

// stopper is how a run ends early, on all its clusters.
type stopper struct {
	// ctx ends when the user will not wait any longer, stopCtx when the run must
	// wind up quickly, and loadCtx when the load must stop. Each ends those after it.
	ctx, stopCtx, loadCtx context.Context
	stop, stopLoad        context.CancelCauseFunc
}

// run is all that happens on one cluster. Its Plan has that cluster's share.
type run struct {
	Plan
	stopper
	rec *recorder
	// The milestones keep it in step with the run on the other cluster, if any.
	other                       *run
	up, loading, undone, closed milestone
	// shared is nil unless there are real API servers.
	shared    *sharedServers
	following following

	// cluster is nil unless it has started.
	cluster   cluster.Cluster
	described history.Cluster
	sampler   *cluster.Sampler
	load      *load.Load
	// barrierID is history.Phase.Meeting.
	barrierID string
}

// record writes the whole history.
func (r *run) record() {
	err := r.withCluster()
	r.following.endStopping()
	if r.loadCtx.Err() != nil {
		// Whatever else went wrong followed from this.
		err = context.Cause(r.loadCtx)
	}
	r.releaseOther()
	r.cleanUp()
	if err != nil {
		r.rec.Append(&history.Abort{Time: r.rec.Now(), Reason: err.Error()})
	}
	r.rec.phase(history.PhaseDone)
}

// cleanUp comes last, so that no watch of the load sees its keys being removed.
func (r *run) cleanUp() {
	defer progress.Begin(r.ctx, "cleaning up").End()
	err := r.stopAPIServers()
	if r.cluster != nil {
		err = errors.Join(err, r.cluster.Stop())
	}
	if err != nil {
		r.rec.Append(&history.Notice{Time: r.rec.Now(), ID: "not-cleaned-up", Text: err.Error()})
	}
}

// startCluster sets the config's Preload, if the cluster starts with one.
func (r *run) startCluster(config *load.Config) (cluster.Cluster, error) {
	defer progress.Begin(r.ctx, "getting the cluster ready").End()
	if r.StartPopulated != nil {
		if config.Preload = load.PlanPreload(*config); config.Preload != nil {
			return r.StartPopulated(r.loadCtx, r.rec, config.Preload)
		}
	}
	return r.Start(r.loadCtx, r.rec)
}

func (r *run) withCluster() error {
	config := r.loadConfig()
	started, err := r.startCluster(&config)
	if err != nil {
		return err
	}
	r.cluster = started
	if r.described, err = r.cluster.Describe(r.loadCtx); err != nil {
		return err
	}
	if err := r.shareKeysWithAPIServers(); err != nil {
		return err
	}
	described := r.described
	described.Time = r.rec.Now()
	if terms := r.cluster.Terms(); !terms.NoCompaction && !terms.Compacted {
		described.Compaction = r.Scenario.Cluster.Compaction
	}
	r.rec.Append(&described)

	r.addCluster(&config, described)
	if config.RealServers, err = r.awaitAPIServers(); err != nil {
		return err
	}

	r.sampler = cluster.NewSampler(r.cluster, r.rec)
	aroundFaults := newFaultSampler(r.sampler)
	r.rec.onFault.Store(new(func(f *history.Fault) { aroundFaults.stage(r.ctx, f) }))
	defer aroundFaults.running.Wait()
	defer cluster.Background(context.Background(), r.sampler.Run)()

	if r.load, err = load.Connect(config, r.rec); err != nil {
		return err
	}
	defer r.load.Close()

	r.rec.phase(history.PhasePopulate)
	err = r.load.Populate(r.loadCtx)
	if err == nil && config.SteadyState != nil {
		r.rec.phase(history.PhasePast)
		err = r.load.PlayPast(r.loadCtx)
	}
	if err == nil {
		err = r.awaitOtherLoad()
	}
	if err == nil {
		err = r.awaitStart()
	}
	if err == nil {
		err = r.underLoad()
		r.awaitOtherUndone()
	}
	return errors.Join(err, r.closing())
}

// underLoad runs the workloads and the faults, and undoes the faults.
func (r *run) underLoad() error {
	scenario := r.Scenario
	r.usage()
	start := r.rec.Now()
	r.following.loadBegins(start)
	r.rec.Append(&history.Phase{Time: start, Name: history.PhaseLoad, Meeting: r.barrierID})

	var notUndone error
	// An interrupt undoes them at once, so that no further round starts.
	undoFaults := cluster.Background(context.Background(), func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(r.loadCtx, cancel)()
		plan := faults.Plan{Env: cluster.FaultEnv(scenario, r.cluster.Members()), Start: start, Seed: *scenario.Seed, Clients: r.load, Dir: r.Dir, Answers: r.rec.answers}
		notUndone = faults.Run(ctx, r.cluster, scenario.Faults, plan, r.faultRecorder())
	})
	stopMetering := cluster.Background(context.Background(), func(ctx context.Context) { r.meter(ctx, start) })

	r.load.Run(r.loadCtx, start)

	stopMetering()
	r.following.endStopping()
	r.rec.phase(history.PhaseDrain)
	r.usage()
	r.noteCheckCost()
	var sampling sync.WaitGroup
	sampling.Go(func() { r.sampler.Sample(r.ctx) })
	defer sampling.Wait()

	ctx, cancel := r.untilInterrupted(interruptedDrain)
	defer cancel()
	if scenario.Drain > 0 {
		defer time.AfterFunc(scenario.Drain, cancel).Stop()
	}
	var timeout time.Duration
	if slices.ContainsFunc(scenario.Faults, func(f faults.Spec) bool { return f.Outlasts(scenario.Duration) }) {
		timeout = drainTimeout
	}
	draining := progress.Begin(ctx, "waiting for the operations in flight")
	r.load.Drain(ctx, timeout)
	draining.End()
	defer progress.Begin(ctx, "undoing the faults").End()
	undoFaults()
	return notUndone
}

// closing records the final state of every member that serves.
func (r *run) closing() error {
	r.rec.phase(history.PhaseClosing)
	ctx, cancel := r.untilInterrupted(interruptedClosing)
	defer cancel()

	defer context.AfterFunc(r.stopCtx, func() {
		// The members that are left may have no quorum.
		if errors.Is(context.Cause(r.stopCtx), errCrashed) && sleep.For(ctx, crashedClosing) {
			cancel()
		}
	})()

	recovering, recovered := context.WithTimeout(ctx, recoveryLimit)
	defer recovered()
	waiting := progress.Within(ctx, "waiting for every member to serve", recoveryLimit)
	unhealthy := r.cluster.AwaitHealthy(recovering)
	waiting.End()

	defer progress.Begin(ctx, "reading each member's final state").End()
	var up []string
	for _, member := range r.cluster.Members() {
		if unhealthy == nil || r.answers(ctx, member.Name) {
			up = append(up, member.Name)
		}
	}
	r.load.SetMembers(r.cluster.Members())
	err := r.load.ReadFinalState(ctx, up)
	r.sampler.Sample(ctx)
	switch {
	case errors.Is(unhealthy, cluster.ErrDamaged) && len(up) == 0:
		// What the damage did is for the expectations to judge.
		return nil
	case errors.Is(unhealthy, cluster.ErrDamaged), r.rec.death.Load():
		// That the member stays down is no news, and a death fails the run.
		unhealthy = nil
	}
	if err = errors.Join(unhealthy, err); err != nil {
		return fmt.Errorf("the final state could not be read in full: %w", err)
	}
	return nil
}

func (r *run) answers(ctx context.Context, member string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return r.cluster.IsUp(ctx, member)
}

// meter records the harness's own cost each second, and marks the end of the
// warm-up. It stops the load when the history cannot be written.
func (r *run) meter(ctx context.Context, start time.Duration) {
	var sampling sync.WaitGroup
	defer sampling.Wait()
	var warm <-chan time.Time
	if r.Scenario.Warmup > 0 {
		warm = time.After(start + r.Scenario.Warmup - r.rec.Now())
	}
	for second := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-warm:
			sampling.Go(func() { r.sampler.Sample(ctx) })
		case <-second:
		}
		r.usage()
		if err := r.rec.writer.Err(); err != nil {
			r.stop(err)
		}
	}
}

// untilInterrupted returns a context that ends some time after the run is told
// to stop, counted from now if it has been told already.
func (r *run) untilInterrupted(grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.ctx)
	stop := context.AfterFunc(r.stopCtx, func() {
		sleep.For(ctx, grace)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
