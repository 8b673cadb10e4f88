package cluster

import (
	"context"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// ping times a request that a member answers without its disk or its peers, which
// Status does not: it waits for a commit that is under way. A refusal is an answer too.
func (p *Probe) ping(ctx context.Context, member string) time.Duration {
	conn, err := p.Conn(member)
	if err != nil {
		return 0
	}
	start := time.Now()
	_, _ = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return time.Since(start)
}

// keepPinging pings at intervals until stop, which gives the slowest. A process may be
// paused between a ping and the Status after it, and then looks like one that waits for its disk.
func keepPinging(ctx context.Context, ping func(context.Context) time.Duration) (stop func() time.Duration) {
	const interval = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan time.Duration)
	go func() {
		var slowest time.Duration
		for sleep.For(ctx, interval) {
			slowest = max(slowest, ping(ctx))
		}
		done <- slowest
	}()
	return func() time.Duration {
		cancel()
		return <-done
	}
}
