package etcdclient

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/credentials"
)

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
