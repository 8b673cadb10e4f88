package volume

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

// Check says why volumes cannot work on this machine. It tries one out, on a
// thread of its own.
func Check() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- tryOut()
	}()
	return <-result
}

func tryOut() error {
	file, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	// With a journal, each call is looked up in /proc.
	v := &Volume{journal: &journal{}}
	a, err := v.Attach()
	if err != nil {
		return err
	}
	_ = file.Sync() // It only has to be seen.
	a.Detach()
	switch {
	case !a.Trapped():
		return errors.New("a sandbox around this process keeps system calls from its seccomp filter")
	case v.blind != nil:
		return fmt.Errorf("/proc does not show this process's files (%w)", v.blind)
	}
	return nil
}
