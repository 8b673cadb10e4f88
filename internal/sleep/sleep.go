// Package sleep waits in a way that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For reports whether ctx is still live after d.
func For(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
