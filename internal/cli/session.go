package cli

import (
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/target"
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
func newSession(cmd *cobra.Command, quiet bool) *session {
	s := &session{cmd: cmd, quiet: quiet}
	s.signals = watchSignals(s.Say)
	return s
}

func (s *session) close() { s.signals.stop() }

func (s *session) Interrupted() bool { return s.signals.first.Err() != nil }

// Say writes a line of progress.
func (s *session) Say(line string) {
	if p := s.progress.Load(); p != nil {
		p.say(line)
	} else {
		fmt.Fprintln(s.cmd.ErrOrStderr(), line)
	}
}

// Run is judge.Run for a scenario with its seed set, on a cluster that was chosen for
// this run alone, into an empty directory.
func (s *session) Run(scenario *scenarios.Scenario, on target.Starter, dir string) (*results.Result, error) {
	if on.Advice != "" {
		s.Say(on.Advice)
	}
	var p *progress
	say := func(string) {}
	if !s.quiet {
		say = s.Say
		p = newProgress(s.cmd.ErrOrStderr(), scenario)
		s.progress.Store(p)
		defer p.close()
		defer s.progress.Store(nil)
	}
	plan := on.Plan(dir, say)
	plan.Scenario, plan.Dir, plan.Tool = scenario, dir, version()
	guard := plan.Observe
	plan.Observe = func(record history.Record) {
		if guard != nil {
			guard(record)
		}
		// The summary would break the command over several lines, and a sweep prints none.
		if notice, is := record.(*history.Notice); is && notice.ID == external.LeftoversNotice {
			s.Say(notice.Text)
		}
		if p != nil {
			p.observe(record)
		}
		if s.observe != nil {
			s.observe(record)
		}
	}
	return judge.Run(s.signals.second, s.signals.first, plan)
}
