package etcdclient

import (
	"context"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/credentials"
)

// tokens shows root's token with the requests that only root may make, and the user's
// with all others.
type tokens struct{ user, root map[string]string }

func newTokens(user, root string) tokens {
	return tokens{map[string]string{rpctypes.TokenFieldNameGRPC: user}, map[string]string{rpctypes.TokenFieldNameGRPC: root}}
}

func (t tokens) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	info, _ := credentials.RequestInfoFromContext(ctx)
	if info.Method == pb.KV_Compact_FullMethodName || strings.HasPrefix(info.Method, "/etcdserverpb.Maintenance/") {
		return t.root, nil
	}
	return t.user, nil
}

func (tokens) RequireTransportSecurity() bool { return false }
