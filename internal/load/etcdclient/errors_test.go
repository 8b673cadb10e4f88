package etcdclient

import (
	"context"
	"io"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdbench/etcdbench/history"
)

func TestOnlyCertainRefusalsAreFailures(t *testing.T) {
	for _, c := range []struct {
		err                   error
		outcome               history.Outcome
		timedOut, unavailable bool
	}{
		{rpctypes.ErrGRPCLeaseNotFound, history.Failed, false, false},
		{rpctypes.ErrGRPCRequestTooLarge, history.Failed, false, false},
		{rpctypes.ErrGRPCCompacted, history.Failed, false, false},
		{status.Error(codes.ResourceExhausted, "trying to send message larger than max (3 vs. 2)"), history.Failed, false, false},
		{status.Error(codes.ResourceExhausted, "grpc: received message larger than max (3 vs. 2)"), history.Unknown, false, false},
		{rpctypes.ErrGRPCNoSpace, history.Unknown, false, false},
		{rpctypes.ErrGRPCTimeoutDueToLeaderFail, history.Unknown, true, true},
		{rpctypes.ErrGRPCLeaderChanged, history.Unknown, false, true},
		{status.Error(codes.Unknown, "context deadline exceeded"), history.Unknown, true, true},
		{status.Error(codes.Unavailable, "error reading from server: EOF"), history.Unknown, false, true},
		{context.DeadlineExceeded, history.Unknown, true, true},
		{io.EOF, history.Unknown, false, false},
	} {
		e := classify(c.err)
		if e.outcome() != c.outcome || TimedOut(e) != c.timedOut || Unavailable(e) != c.unavailable {
			t.Errorf("%v: %s, timed out %t, unavailable %t", c.err, e.outcome(), TimedOut(e), Unavailable(e))
		}
	}
}
