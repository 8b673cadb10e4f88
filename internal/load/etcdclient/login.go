package etcdclient

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/credentials"
)

// A login shows the token that a user's password last got. clientv3 renews its own only
// in the interceptor that resends.
type login struct {
	// header is nil while the cluster wants no token.
	header atomic.Pointer[map[string]string]
}

func (l *login) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	// Old releases refuse even a login that comes with an outdated token.
	info, _ := credentials.RequestInfoFromContext(ctx)
	if header := l.header.Load(); header != nil && info.Method != pb.Auth_Authenticate_FullMethodName {
		return *header, nil
	}
	return nil, nil
}

func (*login) RequireTransportSecurity() bool { return false }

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
			c.login.header.Store(nil)
		case err != nil:
			return classify(err)
		default:
			c.login.header.Store(&map[string]string{rpctypes.TokenFieldNameGRPC: reply.GetToken()})
		}
		return nil
	})
}
