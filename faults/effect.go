package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// Settings is a pointer to a struct with the settings of one type. Each field
// has the tags yaml (its name) and doc, and may have min and max (inclusive, and
// written as a user would write the value) or enum (words between commas).
type Settings interface {
	needs() Need
	// inject starts a round. Whatever the error, the caller must call the effect's
	// undo if there is one.
	inject(ctx context.Context, t *target, at site) (effect, error)
}

// Settings may also have any of these methods.
type (
	// A validator reports what the tags cannot express, each problem as the rest of
	// a sentence about the fault.
	validator interface {
		validate(s Spec, env Env, report func(field, problem string))
	}
	// An aimer says whom the fault hits if the scenario does not.
	aimer interface{ defaultMember() Selector }
	// A placer has a say in where a round strikes.
	placer interface {
		// groups, if there are any, stand in for the spec's Member.
		groups() []Selector
		// place gets the members that Member picked, and all in the order of preference.
		// It returns the settings and members of this round, or false if there are too few.
		place(picked []string, env Env, leader string, preferred []string) (Settings, []string, bool)
	}
	// A patient fault has its own limit for injecting and for undoing a round.
	patient interface{ limit() time.Duration }
	// An instant fault is over once it is injected. Its For only marks a window.
	instant interface{ instant() bool }
	// An openEnded fault takes a time that nobody can plan for, so no other waits for it.
	openEnded interface{ openEnded() }
	// A timed fault reports how long its injection took.
	timed interface{ timed() }
)

// errCutShort is in the error of a round that the end of the load has stopped, and that
// has left nothing half done.
var errCutShort = errors.New("the load ended first")

// site is where one round strikes.
type site struct {
	spec    *Spec
	members []string
	// leader is empty if none was known and the round did not need one.
	leader string
	env    Env
	// random decides what the settings leave open.
	random *rand.Rand
	// load ends when the load is over, and disturbed is as in runner.
	load      context.Context
	disturbed func() bool
}

// effect is what a round did.
type effect struct {
	evidence string
	// bite, if set, replaces evidence. It is called once the fault is in force, and
	// returns as soon as there is evidence. If ctx ends first, the round is over: it
	// returns at once, with the evidence so far or with the reason for none.
	bite func(ctx context.Context) (evidence string, err error)
	// lingers is set if the evidence needs traffic, which another fault can hold up.
	// A round that has none at the end of its For then stays for a second bite.
	lingers bool
	// silenced are the members that certainly do not run, and cuts the links that
	// certainly carry nothing, until undo is called.
	silenced []string
	cuts     []history.Link
	// figures are what an operation measured of itself, by their metrics' names.
	figures []history.Figure
	// lateFigures, if set, is called after undo, for those that are known only then.
	lateFigures func() []history.Figure
	// gradual is set if injecting takes a while, so that For counts from its end.
	gradual bool
	// taper, if set, undoes the round bit by bit until ctx ends, and undo does the rest.
	taper func(ctx context.Context)
	undo  func(ctx context.Context) error
	// totals, if set, is called after undo, and gives the evidence of the whole round.
	// An error says that the round did not do what it should.
	totals func() (evidence string, err error)
}

// awaiting makes a bite of a look for evidence, which it repeats until one succeeds.
func awaiting(look func() (string, error)) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		for {
			over := ctx.Err() != nil
			if evidence, err := look(); err == nil || over {
				return evidence, err
			}
			sleep.For(ctx, 5*time.Millisecond)
		}
	}
}
