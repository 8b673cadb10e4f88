package supervisor

import (
	"slices"

	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Command is what a unit's next process is started with.
type Command struct {
	Program etcdbin.Program
	// Tuning has the flags that members may share, as the program spells them, and
	// Place those that say who and where this one is.
	Tuning, Placement []scenarios.Flag
	// changed holds the flags of each Change so far.
	changed [][]scenarios.Flag
}

// Command gives that of the next process.
func (u *Unit) Command() Command {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.command
}

// EditCommand changes the command of the next process.
func (u *Unit) EditCommand(edit func(*Command)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	edit(&u.command)
}

// Change gives the next process a program and more flags. They follow base, which is as the
// program spells it, and those of earlier changes. Until Served, they explain a crash.
func (u *Unit) Change(program etcdbin.Program, base, more []scenarios.Flag) (undo func(), err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.command
	after := Command{Program: program, Tuning: base, Placement: before.Placement, changed: append(slices.Clip(before.changed), more)}
	for _, flags := range after.changed {
		if flags, err = tuning.Translate(flags, program.Minor); err != nil {
			return nil, err
		}
		after.Tuning = append(after.Tuning, flags...)
	}
	u.command = after
	u.onTrial = len(more) > 0 || program.Path != before.Program.Path
	return func() { u.EditCommand(func(c *Command) { *c = before }) }, nil
}

// Served notes that the member has served with its present command.
func (u *Unit) Served() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.onTrial = false
}
