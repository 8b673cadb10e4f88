package security

import (
	"context"
	"crypto/rand"
	"errors"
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

// Auth is etcd's own authentication. The zero value is none.
type Auth struct {
	// The tokens are set by the Steps. As JWTs they hold on every member, through restarts and
	// snapshots, so no request of the load is ever sent a second time with a new one.
	LoadToken, RootToken string
	// key is the path of the key that signs them.
	key string
}

// Prepare makes the key, before the members start.
func (a *Auth) Prepare(secrets *Secrets) (err error) {
	a.key, err = secrets.Keep([]byte(rand.Text() + rand.Text()))
	return err
}

// Flags gives those with which a member uses the key.
func (a *Auth) Flags() []scenarios.Flag {
	if a.key == "" {
		return nil
	}
	return []scenarios.Flag{
		// No run is as long as a token's life.
		{Name: "auth-token", Value: "jwt,sign-method=HS256,ttl=8760h,priv-key=" + a.key},
		{Name: "bcrypt-cost", Value: "4"},
	}
}

// Steps add the users, turn authentication on and log in. Each must be repeated until it
// succeeds, since an election may lose it.
func (a *Auth) Steps(conn *grpc.ClientConn) (steps []Step) {
	client, password := pb.NewAuthClient(conn), rand.Text()
	everyKey := &authpb.Permission{PermType: authpb.Permission_READWRITE, Key: []byte{0}, RangeEnd: []byte{0}}
	for _, name := range []string{rootUser, loadUser} {
		steps = append(steps,
			stepOf(client.UserAdd, &pb.AuthUserAddRequest{Name: name, Password: password, Options: &authpb.UserAddOptions{}}),
			stepOf(client.RoleAdd, &pb.AuthRoleAddRequest{Name: name}),
			stepOf(client.UserGrantRole, &pb.AuthUserGrantRoleRequest{User: name, Role: name}))
	}
	logIn := func(name string, token *string) Step {
		return func(ctx context.Context) error {
			reply, err := client.Authenticate(ctx, &pb.AuthenticateRequest{Name: name, Password: password})
			*token = reply.GetToken()
			return err
		}
	}
	// A token holds only until users or roles next change, so they come last.
	return append(steps,
		stepOf(client.RoleGrantPermission, &pb.AuthRoleGrantPermissionRequest{Name: loadUser, Perm: everyKey}),
		stepOf(client.AuthEnable, &pb.AuthEnableRequest{}),
		logIn(rootUser, &a.RootToken), logIn(loadUser, &a.LoadToken))
}

// A Step is one request of the set-up.
type Step = func(context.Context) error

// doneAlready are the answers to a step that an earlier attempt did without an answer.
var doneAlready = []error{
	rpctypes.ErrGRPCUserAlreadyExist, rpctypes.ErrGRPCRoleAlreadyExist,
	// Once auth is on, the request to turn it on needs a user.
	rpctypes.ErrGRPCUserEmpty, rpctypes.ErrGRPCUserNotFound,
}

func stepOf[Request, Reply any](send func(context.Context, *Request, ...grpc.CallOption) (*Reply, error), request *Request) Step {
	return func(ctx context.Context) error {
		_, err := send(ctx, request)
		if slices.ContainsFunc(doneAlready, func(target error) bool { return errors.Is(err, target) }) {
			return nil
		}
		return err
	}
}
