//go:build !linux

package workload

import (
	"context"
	"time"
)

// newAlarm returns the pacer's sleep, and a function that frees it.
func newAlarm(ctx context.Context) (wait func(time.Duration) bool, release func()) {
	return func(d time.Duration) bool { return sleep(ctx, d) }, func() {}
}
