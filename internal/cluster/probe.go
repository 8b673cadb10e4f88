package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// Probe is the part of a Cluster that is the same for every target.
type Probe struct {
	members    []control.Member
	clients    map[string]*clientv3.Client
	httpClient *http.Client
	token      token

	mu sync.Mutex
	// names holds the first member to answer with each ID. A member may get a new ID,
	// and one that runs on another's data answers with that one's.
	names map[uint64]string
	// metricsURLs has the members whose /metrics is not at their endpoint.
	metricsURLs map[string]string
}

// reconnect is brisk, since a wait to reconnect would count as the member's time to
// recover.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.2, MaxDelay: 50 * time.Millisecond},
	MinConnectTimeout: 5 * time.Second,
}

// loginTimeout is how long a member gets to check a password.
const loginTimeout = 5 * time.Second

// NewProbe returns a probe of the members. With a user it logs in to each, which
// ctx can cut short. Otherwise it connects when it is first used.
func NewProbe(ctx context.Context, members []control.Member, credentials Credentials, options ...grpc.DialOption) (*Probe, error) {
	p := &Probe{
		members:     slices.Clone(members),
		clients:     map[string]*clientv3.Client{},
		httpClient:  newHTTPClient(credentials.TLS),
		names:       map[uint64]string{},
		metricsURLs: map[string]string{},
	}
	own := []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(reconnect), grpc.WithPerRPCCredentials(&p.token)}
	for _, m := range members {
		// Only the client's connection is used, for the token that it keeps fresh.
		client, err := clientv3.New(clientv3.Config{
			Endpoints: []string{m.Endpoint}, TLS: credentials.TLS,
			Username: credentials.User, Password: credentials.Password,
			Context: ctx, DialTimeout: loginTimeout, DialOptions: slices.Concat(own, options), Logger: zap.NewNop(),
		})
		if err != nil {
			p.Close()
			return nil, &LoginError{m, err}
		}
		p.clients[m.Name] = client
	}
	return p, nil
}

// LoginError says which member NewProbe could not use.
type LoginError struct {
	Member control.Member
	Err    error
}

func (e *LoginError) Error() string { return fmt.Sprintf("member %s: %v", e.Member.Name, e.Err) }
func (e *LoginError) Unwrap() error { return e.Err }

// Close drops the connections.
func (p *Probe) Close() {
	for _, client := range p.clients {
		_ = client.Close() // It fails only if it is closed already.
	}
	p.httpClient.CloseIdleConnections()
}

// Members lists the members.
func (p *Probe) Members() []control.Member { return slices.Clone(p.members) }

// Conn returns the connection to a member, for requests that are no part of the
// history. A request on it fails at once while the member is out of reach.
func (p *Probe) Conn(member string) (*grpc.ClientConn, error) {
	client, ok := p.clients[member]
	if !ok {
		return nil, fmt.Errorf("there is no member %q", member)
	}
	return client.ActiveConnection(), nil
}

// AwaitRead returns once the member has served a linearizable read of the key,
// which shows that it is in touch with a quorum and has caught up.
func (p *Probe) AwaitRead(ctx context.Context, member, key string) error {
	const (
		// A read that was sent during an election may never be answered.
		timeout = time.Second
		pause   = 20 * time.Millisecond
	)
	conn, err := p.Conn(member)
	if err != nil {
		return err
	}
	last := errors.New("no answer")
	for limit := timeout; ; {
		attempt, cancel := context.WithTimeout(ctx, limit)
		_, err := pb.NewKVClient(conn).Range(attempt, &pb.RangeRequest{Key: []byte(key), CountOnly: true})
		timedOut := attempt.Err() != nil
		cancel()
		switch {
		case err == nil:
			return nil
		case timedOut:
			limit += timeout // The member may just be slow.
		default:
			last = err
		}
		if !sleep.For(ctx, pause) {
			return fmt.Errorf("%w (%w)", context.Cause(ctx), last)
		}
	}
}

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
