package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/scenarios"
)

// The users, each with a role of its own name.
const (
	rootUser = "root"
	loadUser = "load"
)

// auth is etcd's own authentication. The zero value is none.
type auth struct {
	// key signs the tokens. As JWTs they hold on every member, through restarts and
	// snapshots, so no request of the load is ever sent a second time with a new one.
	key                  *secret
	loadToken, rootToken string
}

func (a *auth) prepare() (err error) {
	a.key, err = keepSecret([]byte(rand.Text() + rand.Text()))
	return err
}

func (a *auth) flags() []scenarios.Flag {
	if a.key == nil {
		return nil
	}
	return []scenarios.Flag{
		// No run is as long as a token's life.
		{Name: "auth-token", Value: "jwt,sign-method=HS256,ttl=8760h,priv-key=" + a.key.path},
		{Name: "bcrypt-cost", Value: "4"},
	}
}

func (a *auth) release() error {
	if a.key == nil {
		return nil
	}
	return a.key.forget()
}

// enableAuth returns once every member asks for a token.
func (c *Cluster) enableAuth(ctx context.Context) error {
	conn, err := c.probe.Conn(c.members[0].name)
	if err != nil {
		return err
	}
	client, password := pb.NewAuthClient(conn), rand.Text()
	everyKey := &authpb.Permission{PermType: authpb.Permission_READWRITE, Key: []byte{0}, RangeEnd: []byte{0}}
	var steps []step
	for _, name := range []string{rootUser, loadUser} {
		steps = append(steps,
			stepOf(client.UserAdd, &pb.AuthUserAddRequest{Name: name, Password: password, Options: &authpb.UserAddOptions{}}),
			stepOf(client.RoleAdd, &pb.AuthRoleAddRequest{Name: name}),
			stepOf(client.UserGrantRole, &pb.AuthUserGrantRoleRequest{User: name, Role: name}))
	}
	logIn := func(name string, token *string) step {
		return func(ctx context.Context) error {
			reply, err := client.Authenticate(ctx, &pb.AuthenticateRequest{Name: name, Password: password})
			*token = reply.GetToken()
			return err
		}
	}
	// A token holds only until users or roles next change, so they come last.
	steps = append(steps,
		stepOf(client.RoleGrantPermission, &pb.AuthRoleGrantPermissionRequest{Name: loadUser, Perm: everyKey}),
		stepOf(client.AuthEnable, &pb.AuthEnableRequest{}),
		logIn(rootUser, &c.auth.rootToken), logIn(loadUser, &c.auth.loadToken))
	for _, s := range steps {
		if err := s.insist(ctx); err != nil {
			return fmt.Errorf("turning auth on: %w", err)
		}
	}
	c.probe.UseToken(c.auth.rootToken)
	return c.AwaitHealthy(ctx)
}

// A step is one request of the set-up.
type step func(context.Context) error

func stepOf[Request, Reply any](send func(context.Context, *Request, ...grpc.CallOption) (*Reply, error), request *Request) step {
	return func(ctx context.Context) error {
		_, err := send(ctx, request)
		return err
	}
}

// insist repeats a step that an election may have lost, or done without an answer.
func (s step) insist(ctx context.Context) error {
	done := []error{
		rpctypes.ErrGRPCUserAlreadyExist, rpctypes.ErrGRPCRoleAlreadyExist,
		// Once auth is on, the request to turn it on needs a user.
		rpctypes.ErrGRPCUserEmpty, rpctypes.ErrGRPCUserNotFound,
	}
	return persevere(ctx, operatorPatience, func(ctx context.Context) error {
		err := s(ctx)
		if slices.ContainsFunc(done, func(target error) bool { return errors.Is(err, target) }) {
			return nil
		}
		return err
	})
}
