package cli

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/auth"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

// A host is someone else's cluster, which runs in the test's own process.
type host struct {
	endpoints []string
	ids       []uint64
	stops     []func()
	// owner is its administrator's client, unless it has TLS.
	owner *clientv3.Client
}

type hostOption func(*embed.Config)

// unusedAddress is on loopback, and nothing listens on it.
func unusedAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	testutil.Must(t, listener.Close())
	return listener.Addr().String()
}

func startHost(t *testing.T, members int, options ...hostOption) *host {
	t.Helper()
	if testing.Short() {
		t.Skip("starts etcd")
	}
	var (
		configs []*embed.Config
		peers   []string
	)
	for i := range members {
		c := embed.NewConfig()
		c.Name, c.Dir, c.UnsafeNoFsync, c.BcryptCost = fmt.Sprint("host", i), t.TempDir(), true, 4
		c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		c.ListenPeerUrls = []url.URL{{Scheme: "http", Host: unusedAddress(t)}}
		c.ListenClientUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
		// A client that followed the members' own word would find nobody.
		c.AdvertisePeerUrls, c.AdvertiseClientUrls = c.ListenPeerUrls, []url.URL{{Scheme: "http", Host: unusedAddress(t)}}
		c.EnableGRPCGateway = false
		for _, option := range options {
			option(c)
		}
		configs, peers = append(configs, c), append(peers, c.Name+"="+c.ListenPeerUrls[0].String())
	}
	h := &host{}
	var servers []*embed.Etcd
	for _, c := range configs {
		c.InitialCluster = strings.Join(peers, ",")
		server, err := embed.StartEtcd(c)
		testutil.Must(t, err)
		stop := sync.OnceFunc(server.Close)
		t.Cleanup(stop)
		servers, h.stops = append(servers, server), append(h.stops, stop)
		h.ids = append(h.ids, uint64(server.Server.MemberID()))
		h.endpoints = append(h.endpoints, c.ListenClientUrls[0].Scheme+"://"+grpcAddress(server, c))
	}
	for _, server := range servers {
		select {
		case <-server.Server.ReadyNotify():
		case <-time.After(time.Minute):
			t.Fatal("etcd did not start")
		}
	}
	if configs[0].ClientTLSInfo.Empty() {
		h.connectOwner(t, "", "")
	}
	return h
}

func grpcAddress(server *embed.Etcd, c *embed.Config) string {
	for _, listener := range server.Clients {
		if address := listener.Addr().String(); len(c.ListenClientHttpUrls) == 0 || address != c.ListenClientHttpUrls[0].Host {
			return address
		}
	}
	return ""
}

func (h *host) connectOwner(t *testing.T, user, password string) {
	t.Helper()
	owner, err := clientv3.New(clientv3.Config{Endpoints: h.endpoints[:1], Username: user, Password: password, Logger: zap.NewNop()})
	testutil.Must(t, err)
	t.Cleanup(func() { _ = owner.Close() })
	h.owner = owner
}

func (h *host) flag() string { return "--endpoints=" + strings.Join(h.endpoints, ",") }

// guestPassword is that of every user but root.
const guestPassword = "s3cret-of-the-guest"

// requireLogin adds the users guest, reader and writer, whose roles cover /team/.
func (h *host) requireLogin(t *testing.T) {
	t.Helper()
	check := func(_ any, err error) { t.Helper(); testutil.Must(t, err) }
	ctx, admin := t.Context(), h.owner.Auth
	for name, permission := range map[string]clientv3.PermissionType{
		"guest":  clientv3.PermissionType(clientv3.PermReadWrite),
		"reader": clientv3.PermissionType(clientv3.PermRead),
		"writer": clientv3.PermissionType(clientv3.PermWrite),
	} {
		check(admin.RoleAdd(ctx, name))
		check(admin.RoleGrantPermission(ctx, name, "/team/", "/team0", permission))
		check(admin.UserAdd(ctx, name, guestPassword))
		check(admin.UserGrantRole(ctx, name, name))
	}
	check(admin.UserAdd(ctx, "root", "root"))
	check(admin.UserGrantRole(ctx, "root", "root"))
	check(admin.AuthEnable(ctx))
	h.connectOwner(t, "root", "root")
}

// furnish gives the host keys and leases of its own, some close to a run's.
func (h *host) furnish(t *testing.T) {
	t.Helper()
	for _, key := range []string{"/registry/pods/default/web", "/etcdbench-0123456789abcdef/another-run", "/team/config", "zebra"} {
		lease, err := h.owner.Grant(t.Context(), 3600)
		testutil.Must(t, err)
		_, err = h.owner.Put(t.Context(), key, "the owner's value", clientv3.WithLease(lease.ID))
		testutil.Must(t, err)
	}
	_, err := h.owner.Grant(t.Context(), 3600)
	testutil.Must(t, err)
}

// contents is all that a host stores, outside /noise/.
type contents struct {
	// Keys gives each key's last revision.
	Keys   map[string]int64
	Leases map[clientv3.LeaseID]bool
}

func (h *host) contents(t *testing.T) contents {
	t.Helper()
	all := contents{map[string]int64{}, map[clientv3.LeaseID]bool{}}
	keys, err := h.owner.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	testutil.Must(t, err)
	for _, kv := range keys.Kvs {
		if !strings.HasPrefix(string(kv.Key), "/noise/") {
			all.Keys[string(kv.Key)] = kv.ModRevision
		}
	}
	leases, err := h.owner.Leases(t.Context())
	testutil.Must(t, err)
	for _, lease := range leases.Leases {
		all.Leases[lease.ID] = true
	}
	return all
}

// intercept shows each request to see first. An error from it is the answer.
func intercept(see func(ctx context.Context, request any) error) hostOption {
	return func(c *embed.Config) {
		c.GRPCAdditionalServerOptions = append(c.GRPCAdditionalServerOptions, grpc.ChainUnaryInterceptor(
			func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
				if err := see(ctx, request); err != nil {
					return nil, err
				}
				return serve(ctx, request)
			}))
	}
}

// rewrite shows each answer to see, which may change the reply.
func rewrite(see func(reply any, err error)) hostOption {
	return func(c *embed.Config) {
		c.GRPCAdditionalServerOptions = append(c.GRPCAdditionalServerOptions, grpc.ChainUnaryInterceptor(
			func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
				reply, err := serve(ctx, request)
				see(reply, err)
				return reply, err
			}))
	}
}

// moveLeader has the other of two members lead.
func (h *host) moveLeader(t *testing.T) {
	t.Helper()
	status, err := h.owner.Status(t.Context(), h.endpoints[0])
	testutil.Must(t, err)
	leader := slices.Index(h.ids, status.Leader)
	at := &host{endpoints: h.endpoints[leader:]}
	at.connectOwner(t, "", "")
	_, err = at.owner.MoveLeader(t.Context(), h.ids[1-leader])
	testutil.Must(t, err)
}

// withoutStatus denies Status, and denies hashes in the words of etcd 3.5.
var withoutStatus = intercept(func(_ context.Context, request any) error {
	switch request.(type) {
	case *pb.StatusRequest:
		return rpctypes.ErrGRPCPermissionDenied
	case *pb.HashKVRequest:
		return auth.ErrPermissionDenied
	}
	return nil
})

// withoutMetrics moves HTTP to a port that the run is not told.
func withoutMetrics(t *testing.T) hostOption {
	return func(c *embed.Config) { c.ListenClientHttpUrls = []url.URL{{Scheme: "http", Host: unusedAddress(t)}} }
}

// withTLS has the host ask for client certificates, if clients is set.
func withTLS(server, clients *certificate) hostOption {
	return func(c *embed.Config) {
		c.ListenClientUrls[0].Scheme = "https"
		c.ClientTLSInfo.CertFile, c.ClientTLSInfo.KeyFile = server.file, server.keyFile
		if clients != nil {
			c.ClientTLSInfo.TrustedCAFile, c.ClientTLSInfo.ClientCertAuth = clients.file, true
		}
	}
}

type certificate struct {
	*x509.Certificate
	key           *ecdsa.PrivateKey
	file, keyFile string
}

// issue makes a certificate for an address, which has left to live. Without an
// issuer it is a CA's.
func issue(t *testing.T, issuer *certificate, address string, left time.Duration) *certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testutil.Must(t, err)
	dir := t.TempDir()
	c := &certificate{key: key, file: filepath.Join(dir, "the cert.pem"), keyFile: filepath.Join(dir, "key.pem"), Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.ParseIP(address)},
		NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(left),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = c
	}
	signed, err := x509.CreateCertificate(rand.Reader, c.Certificate, issuer.Certificate, key.Public(), issuer.key)
	testutil.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testutil.Must(t, err)
	testutil.Must(t, os.WriteFile(c.file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	testutil.Must(t, os.WriteFile(c.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return c
}
