package etcdclient

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file is the only place where a request is sent again. It follows the interceptor of
// clientv3, which the API server uses and Dial removes, because it would hide each attempt
// but the last from the history.
//
// gRPC by itself sends a call again only if it never reached etcd's handler: it was not
// written, or the server refused its stream. That is still one call, and has one effect at most.

// clientv3's defaults, which the API server keeps.
const (
	maxAttempts   = 100
	backoffWait   = 25 * time.Millisecond
	backoffJitter = 0.1
)

// A resendPolicy says after which errors a request is sent again. Each includes those before it.
type resendPolicy int

const (
	// afterLogin resends what was refused for its token.
	afterLogin resendPolicy = iota
	// asWrite also resends what etcd gave up on with the code DeadlineExceeded or Canceled,
	// although such a write may yet be committed.
	asWrite
	// asLogin is the same, but never leads to another login.
	asLogin
	// asRead also resends what ended as Unavailable.
	asRead
)

func policyOf(why Cause, r *history.Request) resendPolicy {
	switch {
	case why.Housekeeping, r.KeepAlive != nil:
		// The former's callers choose when and whom to ask again. The latter is a stream.
		return afterLogin
	case r.Range != nil, r.Grant != nil, r.Revoke != nil, r.TimeToLive != nil:
		return asRead
	}
	return asWrite
}

// send calls attempt, which returns nil or a *callError, until the policy or ctx ends that.
func (c *Client) send(ctx context.Context, policy resendPolicy, attempt func() error) error {
	for made := 1; ; made++ {
		err := attempt()
		if err == nil || made == maxAttempts || over(ctx) {
			return err
		}
		if policy != asLogin && c.tokenRefused(err) {
			if err := c.logIn(ctx); err != nil {
				return err
			}
		} else if !c.resends(policy, err) {
			return err
		}
		// The balancer goes round the endpoints, and a quorum of them is tried between two waits.
		if quorum := c.endpoints/2 + 1; made%quorum == 0 {
			wait := time.Duration(float64(backoffWait) * (1 + backoffJitter*(2*rand.Float64()-1)))
			if !sleep.For(ctx, wait) {
				return classify(ctx.Err())
			}
		}
	}
}

// over also looks at the clock, since gRPC may report a deadline before its timer has fired.
func over(ctx context.Context) bool {
	deadline, limited := ctx.Deadline()
	return ctx.Err() != nil || limited && !time.Now().Before(deadline)
}

func (c *Client) resends(policy resendPolicy, err error) bool {
	e, _ := errors.AsType[*callError](err)
	switch {
	case e.code == codes.DeadlineExceeded, e.code == codes.Canceled:
		return policy >= asWrite && !c.closed.Load()
	case e.Is(rpctypes.ErrGRPCNotSupportedForLearner) && c.endpoints > 1:
		return policy >= asWrite
	}
	return e.code == codes.Unavailable && policy >= asRead
}

// tokenRefused reports whether a new login may help. A client that is known by its
// certificate has no token to renew, but may meet a change of users or roles too.
func (c *Client) tokenRefused(err error) bool {
	if c.dialer.Token != "" {
		return false
	}
	return errors.Is(err, rpctypes.ErrGRPCInvalidAuthToken) || errors.Is(err, rpctypes.ErrGRPCAuthOldRevision) ||
		c.login != nil && errors.Is(err, rpctypes.ErrGRPCUserEmpty)
}
