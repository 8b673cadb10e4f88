package cli

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// A session carries out a command's runs one after another. An interrupt ends the one
// under way, and the command must then start no other.
type session struct {
	cmd      *cobra.Command
	signals  interrupts
	progress atomic.Pointer[progress]
	// observe, if set, sees each record as run.Plan.Observe does.
	observe func(history.Record)
	// quiet keeps a run's progress off stderr.
	quiet bool
}

// newSession must be followed by close.
func newSession(cmd *cobra.Command) *session {
	s := &session{cmd: cmd}
	s.signals = watchSignals(s.say)
	return s
}

func (s *session) close() { s.signals.stop() }

func (s *session) interrupted() bool { return s.signals.first.Err() != nil }

// say writes a line of progress.
func (s *session) say(line string) {
	if p := s.progress.Load(); p != nil {
		p.say(line)
	} else {
		fmt.Fprintln(s.cmd.ErrOrStderr(), line)
	}
}

// run is judge.Run for a scenario with its seed set, on a target that was chosen for
// this run alone, into an empty folder.
func (s *session) run(scenario *scenarios.Scenario, on target, dir string) (*results.Result, error) {
	if on.advice != "" {
		s.say(on.advice)
	}
	var p *progress
	main := site{dir, func(string) {}}
	if !s.quiet {
		main.say = s.say
		p = newProgress(s.cmd.ErrOrStderr(), scenario)
		s.progress.Store(p)
		defer p.close()
		defer s.progress.Store(nil)
	}
	return judge.Run(s.signals.second, s.signals.first, run.Plan{
		Scenario: scenario, Dir: dir, Tool: version(), Shard: on.shard,
		Start: on.start.at(main), StartEvents: on.startEvents.at(site{filepath.Join(dir, resultdir.Events), main.say}),
		StartControlPlane: on.startControlPlane.at(main),
		Observe: func(record history.Record) {
			if on.guard != nil {
				on.guard.Observe(record)
			}
			// The summary would break the command over several lines, and a sweep prints none.
			if notice, is := record.(*history.Notice); is && notice.ID == external.LeftoversNotice {
				s.say(notice.Text)
			}
			if p != nil {
				p.observe(record)
			}
			if s.observe != nil {
				s.observe(record)
			}
		},
	})
}

// newSeed is short enough to type, and for any reader of JSON to keep exact.
func newSeed() uint64 { return rand.Uint64N(1e9) }
