package cluster

import (
	"context"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// token goes with each request of a probe, once it is set.
type token struct {
	header atomic.Pointer[map[string]string]
}

func (t *token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if header := t.header.Load(); header != nil {
		return *header, nil
	}
	return map[string]string{}, nil
}

func (*token) RequireTransportSecurity() bool { return false }

// UseToken has a probe without a user show a token from now on.
func (p *Probe) UseToken(token string) {
	p.token.header.Store(&map[string]string{rpctypes.TokenFieldNameGRPC: token})
}
