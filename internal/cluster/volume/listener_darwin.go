package volume

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// listener cannot be had: macOS has no way to trap another process's calls.
type listener struct{ fd int }

func listen(traps) (*listener, error) { return newListener(0) }

func newListener(int) (*listener, error) {
	return nil, errors.New("they need Linux's seccomp, which macOS lacks")
}

func (*listener) receive() (*call, error)     { return nil, os.ErrClosed }
func (*listener) answer(*call, syscall.Errno) {}
func (*listener) waits(*call) bool            { return false }
func (*listener) abandon()                    {}
func (*listener) interrupt()                  {}
func (*listener) close()                      {}

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }
