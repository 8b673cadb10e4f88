package pace

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// NewAlarm returns the pacer's sleep, and a function that frees it. On Linux, Go's
// timers wake up to a millisecond late, which would be added to every latency. A
// timerfd is on time.
func NewAlarm(ctx context.Context) (wait func(time.Duration) bool, release func()) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return func(d time.Duration) bool { return sleep.For(ctx, d) }, func() {}
	}
	file := os.NewFile(uintptr(fd), "timerfd")
	stop := context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })
	var expirations [8]byte
	wait = func(d time.Duration) bool {
		// A value of zero would disarm the timer.
		err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(max(1, d.Nanoseconds()))}, nil)
		if err == nil {
			_, err = file.Read(expirations[:])
		}
		if err != nil {
			return sleep.For(ctx, d)
		}
		return ctx.Err() == nil
	}
	return wait, func() {
		stop()
		_ = file.Close()
	}
}
