//go:build !linux

package pace

import (
	"context"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// NewAlarm returns the pacer's sleep, and a function that frees it.
func NewAlarm(ctx context.Context) (wait func(time.Duration) bool, release func()) {
	return func(d time.Duration) bool { return sleep.For(ctx, d) }, func() {}
}
