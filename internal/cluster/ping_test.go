package cluster

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

func TestPingsDuringAStatusTellAPauseFromAWait(t *testing.T) {
	for _, c := range []struct{ status, ping, want time.Duration }{
		{status: time.Millisecond, ping: time.Millisecond, want: 0},
		{status: time.Second, ping: time.Millisecond, want: time.Millisecond},
		{status: time.Second, ping: time.Hour, want: 900 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			stop := keepPinging(t.Context(), func(ctx context.Context) time.Duration {
				start := time.Now()
				sleep.For(ctx, c.ping)
				return time.Since(start)
			})
			time.Sleep(c.status)
			if got := stop(); got != c.want {
				t.Errorf("%+v: the slowest ping took %s", c, got)
			}
		})
	}
}
