package etcdclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/etcdbench/etcdbench/history"
)

// A failingMember answers with its errors in turn, and then with empty replies. It is a Recorder too.
type failingMember struct {
	endpoints []string

	mu     sync.Mutex
	errs   []error
	logins int
	// tokens has that of each request but the logins.
	tokens   []string
	outcomes []history.Outcome
}

func (*failingMember) Now() time.Duration { return 0 }

func (m *failingMember) Append(r history.Record) {
	if a, is := r.(*history.Answer); is {
		m.outcomes = append(m.outcomes, a.Outcome)
	}
}

func (m *failingMember) serve(_ any, stream grpc.ServerStream) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if method, _ := grpc.MethodFromServerStream(stream); method == pb.Auth_Authenticate_FullMethodName {
		m.logins++
		return stream.SendMsg(&pb.AuthenticateResponse{Token: fmt.Sprint(m.logins)})
	}
	token := metadata.ValueFromIncomingContext(stream.Context(), rpctypes.TokenFieldNameGRPC)
	m.tokens = append(m.tokens, fmt.Sprint(token))
	if n := len(m.tokens); n <= len(m.errs) {
		return m.errs[n-1]
	}
	return stream.SendMsg(new(emptypb.Empty))
}

func (m *failingMember) requests() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tokens
}

func startFailing(t *testing.T, endpoints int, errs ...error) *failingMember {
	t.Helper()
	m := &failingMember{errs: errs}
	server := grpc.NewServer(grpc.UnknownServiceHandler(m.serve))
	t.Cleanup(server.Stop)
	for range endpoints {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		m.endpoints = append(m.endpoints, "http://"+listener.Addr().String())
		go func() { _ = server.Serve(listener) }()
	}
	return m
}

func (m *failingMember) dial(t *testing.T, user string) *Client {
	t.Helper()
	c, err := (&Dialer{Recorder: m, User: user, Password: user}).Dial("api0", Target{Endpoints: m.endpoints})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

var gaveUp = status.Error(codes.DeadlineExceeded, "context deadline exceeded")

func sendPut(ctx context.Context, c *Client) error {
	_, _, err := c.Put(ctx, Cause{}, GuardedPut{Key: "a", Value: []byte("x")})
	return err
}

// A later clientv3 that resends by other rules fails this.
func TestResendsAreThoseOfClientv3(t *testing.T) {
	requests := map[string]struct {
		ours   func(context.Context, *Client) error
		theirs func(context.Context, *clientv3.Client) error
	}{
		"write": {sendPut, func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Txn(ctx).Commit()
			return err
		}},
		"read": {func(ctx context.Context, c *Client) error {
			_, err := c.Range(ctx, Cause{}, &pb.RangeRequest{Key: []byte("a")})
			return err
		}, func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Get(ctx, "a")
			return err
		}},
		"grant": {func(ctx context.Context, c *Client) error {
			_, err := c.Grant(ctx, Cause{}, 0, 5)
			return err
		}, func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Grant(ctx, 5)
			return err
		}},
	}
	for _, failure := range []error{
		gaveUp, rpctypes.ErrGRPCCanceled, rpctypes.ErrGRPCTimeout, rpctypes.ErrGRPCLeaderChanged,
		rpctypes.ErrGRPCNoSpace, rpctypes.ErrGRPCRequestTooManyRequests, rpctypes.ErrGRPCNotSupportedForLearner,
		rpctypes.ErrGRPCPermissionDenied,
		rpctypes.ErrGRPCInvalidAuthToken, rpctypes.ErrGRPCAuthOldRevision, rpctypes.ErrGRPCUserEmpty,
		status.Error(codes.Unknown, "context deadline exceeded"),
		status.Error(codes.Unavailable, "error reading from server: EOF"),
	} {
		for name, request := range requests {
			for endpoints, user := range map[int]string{1: "", 2: "load"} {
				ours, theirs := startFailing(t, endpoints, failure), startFailing(t, endpoints, failure)
				library, err := clientv3.New(clientv3.Config{
					Endpoints: theirs.endpoints, Username: user, Password: user,
					Logger: zap.NewNop(), BackoffWaitBetween: 1,
				})
				if err != nil {
					t.Fatal(err)
				}
				got, want := request.ours(t.Context(), ours.dial(t, user)), request.theirs(t.Context(), library)
				_ = library.Close()
				sent := ours.requests()
				if (got == nil) != (want == nil) || !slices.Equal(sent, theirs.requests()) || len(ours.outcomes) != len(sent) {
					t.Errorf("%s, %d endpoints, %v: ours sends %q, records %q, gives %v; clientv3 sends %q, gives %v",
						name, endpoints, failure, sent, ours.outcomes, got, theirs.requests(), want)
				}
			}
		}
	}
}

func TestResendsEnd(t *testing.T) {
	t.Parallel()
	always := slices.Repeat([]error{gaveUp}, 2*maxAttempts)

	// Fifteen endpoints have few waits between their attempts.
	m := startFailing(t, 15, always...)
	if err := sendPut(t.Context(), m.dial(t, "")); !TimedOut(err) || len(m.outcomes) != maxAttempts {
		t.Errorf("%d attempts end in %v", len(m.outcomes), err)
	}

	m = startFailing(t, 1, always...)
	ctx, cancel := context.WithTimeout(t.Context(), 4*backoffWait)
	defer cancel()
	if err := sendPut(ctx, m.dial(t, "")); !TimedOut(err) || len(m.outcomes) > 6 {
		t.Errorf("with a deadline, %d attempts end in %v", len(m.outcomes), err)
	}

	m = startFailing(t, 1, always...)
	if err := m.dial(t, "").Compact(t.Context(), Cause{Housekeeping: true}, 5); !TimedOut(err) || len(m.outcomes) != 1 {
		t.Errorf("of housekeeping, %d attempts end in %v", len(m.outcomes), err)
	}
}

func TestGrantTakesTheLeaseOfItsFirstAttempt(t *testing.T) {
	m := startFailing(t, 1, gaveUp, rpctypes.ErrGRPCLeaseExist, rpctypes.ErrGRPCLeaseExist)
	c := m.dial(t, "")
	if id, err := c.Grant(t.Context(), Cause{}, 7, 5); id != 7 || err != nil {
		t.Errorf("the resent grant gives %d, %v", id, err)
	}
	if _, err := c.Grant(t.Context(), Cause{}, 8, 5); !errors.Is(err, rpctypes.ErrGRPCLeaseExist) {
		t.Errorf("the grant of another's ID gives %v", err)
	}
	if want := []history.Outcome{history.Unknown, history.Failed, history.Failed}; !slices.Equal(m.outcomes, want) {
		t.Errorf("the outcomes are %q", m.outcomes)
	}
}
