package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoTime is how long after a signal another counts as the same. A wrapper such
// as timeout passes on a signal that its whole process group got too.
const echoTime = 250 * time.Millisecond

var errInterrupted = errors.New("the run was interrupted")

// interrupts turns the first and the second request to stop into contexts. A third
// ends the process.
type interrupts struct {
	first, second context.Context
	stop          func()
}

func watchSignals(say func(string)) interrupts {
	first, endFirst := context.WithCancelCause(context.Background())
	second, endSecond := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Under nohup, a hang-up is not a request to stop.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Otherwise a reader of the progress that goes away would end the process.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)

	done := make(chan struct{})
	go func() {
		var last time.Time
		for {
			select {
			case <-done:
				return
			case <-signals:
			}
			switch {
			case first.Err() == nil:
				last = time.Now()
				endFirst(errInterrupted)
				say("interrupted: checking and saving what there is; interrupt again to skip the check")
			case time.Since(last) > echoTime:
				endSecond(errInterrupted)
				signal.Stop(signals)
			}
		}
	}()
	return interrupts{first, second, func() {
		signal.Stop(signals)
		signal.Stop(brokenPipes)
		close(done)
	}}
}
