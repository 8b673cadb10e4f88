package cli

import (
	"fmt"

	"github.com/etcdbench/etcdbench/results"
)

// The exit codes.
const (
	exitPass         = 0
	exitFail         = 1
	exitUsage        = 2
	exitViolation    = 3
	exitInconclusive = 4
)

// An exitError ends the program with a code. Its err is nil if all has been said.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.err) }

// exitFor gives the exit of a run. One whose result could not be saved or printed
// proves nothing to the script that waits for it, unless it found a violation.
func exitFor(outcome results.Outcome, err error) error {
	if err != nil && outcome != results.Violation {
		outcome = results.Inconclusive
	}
	return &exitError{codeOf(outcome), err}
}

func codeOf(outcome results.Outcome) int {
	switch outcome {
	case results.Pass:
		return exitPass
	case results.Fail:
		return exitFail
	case results.Violation:
		return exitViolation
	}
	return exitInconclusive
}
