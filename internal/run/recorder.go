package run

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/procfs"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/scenarios"
)

// recorder writes the history, and shows its records to those who follow the run.
type recorder struct {
	file    *os.File
	writer  *history.Writer
	observe func(history.Record)
	staged  atomic.Pointer[func(*history.Fault)]
	death   atomic.Bool
	// crashed is called when a member has ended by itself.
	crashed func()
	// answers is nil unless a fault follows one.
	answers *inject.Answers
}

// newRun opens the history of one cluster's share of the whole scenario.
func newRun(plan Plan, whole *scenarios.Scenario, c stopper) (*run, error) {
	rec, err := newRecorder(plan, whole, func() { c.stop(errCrashed) })
	return &run{
		Plan: plan, stopper: c, rec: rec,
		up: newMilestone(), loading: newMilestone(), undone: newMilestone(), closed: newMilestone(),
	}, err
}

func newRecorder(plan Plan, whole *scenarios.Scenario, crashed func()) (*recorder, error) {
	source, err := whole.Marshal()
	if err != nil {
		return nil, err
	}
	// Of two runs that were given one directory, only the first gets this far.
	file, err := os.OpenFile(filepath.Join(plan.Dir, history.FileName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	r := &recorder{file: file, observe: plan.Observe, crashed: crashed, answers: faults.Specs(plan.Scenario.Faults).Answers()}
	if err = os.WriteFile(filepath.Join(plan.Dir, resultdir.ScenarioFile), source, 0o666); err == nil {
		r.writer, err = history.NewWriter(file, header(plan, whole, source))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

func (r *recorder) Now() time.Duration { return r.writer.Now() }

func (r *recorder) Append(record history.Record) {
	r.writer.Append(record)
	r.answers.Observe(record)
	switch record := record.(type) {
	case *history.Fault:
		if staged := r.staged.Load(); staged != nil {
			(*staged)(record)
		}
	case *history.MemberEvent:
		if record.Change == history.MemberDied {
			r.death.Store(true)
		}
		if record.CrashLog != nil {
			r.crashed()
		}
	}
	if r.observe != nil {
		r.observe(record)
	}
}

// onFault has do called at each stage of a fault.
func (r *recorder) onFault(do func(*history.Fault)) { r.staged.Store(&do) }

func (r *recorder) phase(name history.PhaseName) { r.Append(&history.Phase{Time: r.Now(), Name: name}) }

func (r *recorder) usage() {
	usage := procfs.OwnUsage()
	usage.Time, usage.Stalled = r.Now(), r.writer.Stalled()
	r.Append(&usage)
}

func (r *recorder) close() error {
	return errors.Join(r.writer.Close(), r.file.Close())
}
