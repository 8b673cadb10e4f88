// Package etcdclient is the one way to etcd's key-value API, and records all that passes.
//
// It uses the gRPC stubs on clientv3's connection, because clientv3's own methods resend
// unseen, and its watcher tidies what the server sent. Each request is put to the gate, if
// there is one, and then sent between the records of a call and of its answer (calls.go).
// Each further attempt is a call of its own (resend.go). An error counts as a failure only if
// it is certain that nothing changed (errors.go). The guarded put and the watch event, which
// are most of a load, skip the protobuf library (put.go, stream.go, wire.go).
package etcdclient

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	_ "google.golang.org/grpc/health" // Without it gRPC ignores healthCheckConfig.
	"google.golang.org/grpc/metadata"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/gate"
)

// Dialer makes the clients of one history, whose calls and streams it numbers.
type Dialer struct {
	Recorder history.Recorder
	// TLS, User and Password may be empty.
	TLS            *tls.Config
	User, Password string
	// Token, if set, stands in for User. RootToken goes with what only root may ask.
	Token, RootToken string
	// Gate, if set, is asked before each request. Refused, if set, is told of each refusal.
	Gate    *gate.Gate
	Refused func(error)

	calls, streams atomic.Uint64
}

// NextCall gives the ID of a new call.
func (d *Dialer) NextCall() uint64 { return d.calls.Add(1) }

// NextStream gives the ID of a new watch stream.
func (d *Dialer) NextStream() uint64 { return d.streams.Add(1) }

// Client is one connection to each of its endpoints. It is safe for concurrent use.
type Client struct {
	dialer       *Dialer
	name, member string
	slow         bool
	endpoints    int
	closed       atomic.Bool
	// login is nil without a user and a password.
	login *tokens
	etcd  *clientv3.Client
	conn  *grpc.ClientConn
	kv    pb.KVClient
	lease pb.LeaseClient
}

// Cause says why a call is made.
type Cause struct {
	Purpose  history.Purpose
	Workload string
	// Housekeeping is set for what the run asks for itself, and no API server would.
	Housekeeping bool
}

// The API server's options: a call waits for a connection until its deadline.
var callOptions = []grpc.CallOption{
	grpc.WaitForReady(true),
	grpc.MaxCallSendMsgSize(2 << 20),
	grpc.MaxCallRecvMsgSize(math.MaxInt32),
	grpc.ForceCodecV2(newCodec()),
}

// gRPC's default wait between attempts to connect grows to two minutes, which
// would pass for an outage of etcd's.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
	MinConnectTimeout: 20 * time.Second,
}

const followHealth = `{"loadBalancingPolicy": "round_robin", "healthCheckConfig": {"serviceName": ""}}`

var apiVersion = metadata.Pairs(rpctypes.MetadataClientAPIVersionKey, version.APIVersion)

// announceVersion replaces clientv3's interceptor, which adds this header and resends.
func announceVersion(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	return invoke(metadata.NewOutgoingContext(ctx, apiVersion), method, request, reply, conn, options...)
}

// Target is what a client connects to.
type Target struct {
	Endpoints []string
	// Member is the member behind the endpoint, or empty if there are several.
	Member string
	// Slow is for watchers that stall. It keeps gRPC from growing its buffers, so
	// that the backlog builds up in etcd.
	Slow bool
	// Wide starts with the largest windows that gRPC would grow to, which saves the
	// pings by which it gets there. Each stream may buffer that much, so it is not
	// for a connection with many watches.
	Wide bool
	// SkipUnhealthy follows each endpoint's gRPC health, and sends nothing to one
	// that says it is not serving.
	SkipUnhealthy bool
}

// loginLimit is how long Dial waits for a token.
const loginLimit = 20 * time.Second

// Dial starts to connect, and logs in if there is a user. The history calls the client name.
func (d *Dialer) Dial(name string, target Target) (*Client, error) {
	options := []grpc.DialOption{grpc.WithConnectParams(reconnect), grpc.WithIdleTimeout(0), grpc.WithNoProxy()}
	options = append(options, grpc.WithDefaultCallOptions(callOptions...), experimental.WithBufferPool(buffers))
	options = append(options, grpc.WithUnaryInterceptor(announceVersion), grpc.WithDisableRetry())
	options = append(options, withSockets(target.Endpoints[0], d.TLS))
	c := &Client{dialer: d, name: name, member: target.Member, slow: target.Slow, endpoints: len(target.Endpoints)}
	if d.Token != "" {
		given := &tokens{root: tokenHeader(d.RootToken)}
		given.user.Store(new(tokenHeader(d.Token)))
		options = append(options, grpc.WithPerRPCCredentials(given))
	} else if d.User != "" && d.Password != "" {
		c.login = new(tokens)
		options = append(options, grpc.WithPerRPCCredentials(c.login))
	}
	if target.Wide {
		options = append(options, grpc.WithStaticStreamWindowSize(16<<20), grpc.WithStaticConnWindowSize(16<<20))
	}
	if target.Slow {
		options = append(options, grpc.WithStaticStreamWindowSize(64<<10), grpc.WithStaticConnWindowSize(1<<20))
	}
	if target.SkipUnhealthy {
		// clientv3's resolver brings a service config of its own, which would win.
		options = append(options, grpc.WithDisableServiceConfig(), grpc.WithDefaultServiceConfig(followHealth))
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: target.Endpoints, TLS: d.TLS,
		DialKeepAliveTime: 30 * time.Second, DialKeepAliveTimeout: 10 * time.Second,
		DialOptions: options, Logger: zap.NewNop(),
	})
	if err != nil {
		return nil, err
	}
	c.etcd = etcd
	c.conn = etcd.ActiveConnection()
	c.kv = pb.NewKVClient(c.conn)
	c.lease = pb.NewLeaseClient(c.conn)
	c.conn.Connect()

	ctx, cancel := context.WithTimeout(context.Background(), loginLimit)
	defer cancel()
	if err := c.logIn(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Connected reports whether a call would be sent now, and not wait for a connection.
func (c *Client) Connected() bool { return c.conn.GetState() == connectivity.Ready }

// Member is the member behind its endpoint, or empty if there are several.
func (c *Client) Member() string { return c.member }

// Close ends the client's connections.
func (c *Client) Close() {
	c.closed.Store(true)
	_ = c.etcd.Close()
}

// tokens shows a token with each request: one that was given, or the one that a user's
// password last got. clientv3 renews its own only in the interceptor that resends.
type tokens struct {
	// user is nil while the cluster wants no token.
	user atomic.Pointer[map[string]string]
	// root, if set, goes with the requests that only root may make.
	root map[string]string
}

func tokenHeader(token string) map[string]string {
	return map[string]string{rpctypes.TokenFieldNameGRPC: token}
}

func (t *tokens) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	info, _ := credentials.RequestInfoFromContext(ctx)
	onlyRoot := info.Method == pb.KV_Compact_FullMethodName || strings.HasPrefix(info.Method, "/etcdserverpb.Maintenance/")
	if onlyRoot && t.root != nil {
		return t.root, nil
	}
	// Old releases refuse even a login that comes with an outdated token.
	if user := t.user.Load(); user != nil && info.Method != pb.Auth_Authenticate_FullMethodName {
		return *user, nil
	}
	return nil, nil
}

func (*tokens) RequireTransportSecurity() bool { return false }

// logIn gets a new token, if the client has a user. It changes no key, and is not recorded.
func (c *Client) logIn(ctx context.Context) error {
	if c.login == nil {
		return nil
	}
	request := &pb.AuthenticateRequest{Name: c.dialer.User, Password: c.dialer.Password}
	return c.send(ctx, asLogin, func() error {
		reply, err := pb.NewAuthClient(c.conn).Authenticate(ctx, request)
		switch {
		case errors.Is(err, rpctypes.ErrGRPCAuthNotEnabled):
			c.login.user.Store(nil)
		case err != nil:
			return classify(err)
		default:
			c.login.user.Store(new(tokenHeader(reply.GetToken())))
		}
		return nil
	})
}
