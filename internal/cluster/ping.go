package cluster

import (
	"context"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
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
