package kind

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/agent"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/nodeshell"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/provision"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
)

// The other ports of a control plane, as kubeadm has them.
const (
	peerPort = 2380
	apiPort  = 6443
)

// A node is a control plane's container, with one member and one API server.
type node struct {
	engine engine.Engine
	rec    history.Recorder
	logDir string
	// name is the container's and the Node's. member and server are the run's names for
	// its etcd and its API server.
	name, member, server string

	// faultShell does what must not wait, and queryShell what may take a while.
	faultShell, queryShell *nodeshell.Shell
	// agent is nil unless a disk fault is planned.
	agent *agent.Client
	// wrapped is set once the member's manifest names the agent.
	wrapped bool

	address            netip.Addr
	etcdURL, apiURL    string
	fileSystem, device string
	identity           cluster.Identity

	etcd, apiServer *pod
	// pods has those two, and the controllers.
	pods []*pod
	// mu guards the pods' containers, and what faults are doing to the member.
	mu           sync.Mutex
	down, paused bool
	// ended is the container that a fault has ended last, with that signal.
	ended  container
	signal string
}

func newNode(cfg Config, name string, index int) *node {
	number := strconv.Itoa(index)
	n := &node{engine: cfg.Engine, rec: cfg.Recorder, logDir: cfg.LogDir, name: name, member: "m" + number, server: "kube" + number}
	n.etcd = &pod{name: "etcd", logName: n.member}
	n.apiServer = &pod{name: history.ComponentAPIServer, logName: n.server}
	n.pods = []*pod{
		n.etcd, n.apiServer,
		{name: history.ComponentControllerManager, logName: "controller-manager" + number},
		{name: history.ComponentScheduler, logName: "scheduler" + number},
	}
	return n
}

func (n *node) open(ctx context.Context) (err error) {
	if n.faultShell, err = nodeshell.Open(n.engine, n.name); err != nil {
		return err
	}
	if n.queryShell, err = nodeshell.Open(n.engine, n.name); err != nil {
		return err
	}
	if _, err := n.faultShell.Run(ctx, "claim"); errors.Is(err, nodeshell.ErrUnreachable) {
		return fmt.Errorf("%w; if it is stopped, start it with %s start %s", err, n.engine, n.name)
	} else if err != nil {
		return err
	}
	if _, err := n.queryShell.Run(ctx, "test", "-e", nodeshell.Manifest); err != nil {
		return errors.New("it has no static pod of etcd; for an etcd outside the nodes, use --endpoints")
	}
	for _, p := range []*pod{n.etcd, n.apiServer} {
		if err := n.readFlags(ctx, p); err != nil {
			return err
		}
	}
	if err := n.checkFlags(); err != nil {
		return err
	}
	dataDir, _ := tuning.LookUp(n.etcd.flags, "data-dir")
	findmnt := []string{"findmnt", "--noheadings", "--raw", "--nofsroot", "--output", "FSTYPE,SOURCE", "--target", dataDir}
	if disk, err := n.queryShell.Run(ctx, findmnt...); err == nil {
		n.fileSystem, n.device, _ = strings.Cut(disk[strings.LastIndexByte(disk, '\n')+1:], " ")
	}
	if n.etcdURL, err = n.urlOf(ctx, provision.ClientPort); err != nil {
		return err
	}
	n.apiURL, err = n.urlOf(ctx, apiPort)
	return err
}

// checkFlags refuses a set-up in which the run would judge other keys or cut other links
// than it thinks.
func (n *node) checkFlags() error {
	advertised, _ := tuning.LookUp(n.etcd.flags, "initial-advertise-peer-urls")
	var peer netip.AddrPort
	if parsed, err := url.Parse(advertised); err == nil {
		peer, _ = netip.ParseAddrPort(parsed.Host)
	}
	n.address = peer.Addr()
	if !n.address.Is4() || peer.Port() != peerPort {
		return fmt.Errorf("its peers reach etcd at %q, and not at an IPv4 address with the port %d", advertised, peerPort)
	}
	for name, usual := range map[string]string{
		"etcd-servers": "https://127.0.0.1:2379", "etcd-prefix": strings.TrimSuffix(history.RegistryPrefix, "/"), "etcd-servers-overrides": "",
	} {
		if value, set := tuning.LookUp(n.apiServer.flags, name); set && value != usual {
			return fmt.Errorf("its API server has --%s=%s; use a cluster that leaves that flag as kubeadm sets it", name, value)
		}
	}
	return nil
}

// urlOf gives the URL at which this machine reaches a port of the node.
func (n *node) urlOf(ctx context.Context, port uint16) (string, error) {
	// Docker fails for a port that is not published, and Podman may print nothing.
	published, _ := n.engine.Output(ctx, "port", n.name, fmt.Sprintf("%d/tcp", port))
	for line := range strings.FieldsSeq(published) {
		if at, err := netip.ParseAddrPort(line); err == nil && at.Addr().Is4() {
			if at.Addr().IsUnspecified() {
				at = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), at.Port())
			}
			return "https://" + at.String(), nil
		}
	}
	if n.onBridge(ctx) {
		return "https://" + netip.AddrPortFrom(n.address, port).String(), nil
	}
	return "", fmt.Errorf("its port %d is not published, and its own address is not within reach; make the cluster from a file "+
		"with extraPortMappings, such as those in kind-configs, or with --kind and --keep", port)
}

// onBridge says whether this machine is itself the node's gateway, as it is with an engine
// that runs as root on Linux. Elsewhere the node's address could be a stranger's.
func (n *node) onBridge(ctx context.Context) bool {
	route, err := n.queryShell.Run(ctx, "ip", "-4", "route", "show", "default")
	own, _ := net.InterfaceAddrs()
	return err == nil && slices.ContainsFunc(own, func(a net.Addr) bool {
		network, is := a.(*net.IPNet)
		return is && strings.HasPrefix(route, "default via "+network.IP.String()+" ") && network.Contains(n.address.AsSlice())
	})
}

const pkiDir = "/etc/kubernetes/pki/"

// secrets reads files of kubeadm's certificates and keys, which stay in this process's memory.
func (n *node) secrets(ctx context.Context, names ...string) (files [][]byte, err error) {
	for _, name := range names {
		text, err := n.queryShell.Run(ctx, "cat", pkiDir+name)
		if err != nil {
			return nil, err
		}
		files = append(files, []byte(text))
	}
	return files, nil
}

// etcdTLS gives what the node's API server logs in to etcd with.
func (n *node) etcdTLS(ctx context.Context) (*tls.Config, error) {
	files, err := n.secrets(ctx, "etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files[0])
	client, err := tls.X509KeyPair(files[1], files[2])
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{client}, MinVersion: tls.VersionTLS12}, err
}

// close ends the shells, which undo whatever is still in force.
func (n *node) close() (err error) {
	for _, s := range []*nodeshell.Shell{n.queryShell, n.faultShell} {
		if s != nil {
			err = errors.Join(err, s.Close())
		}
	}
	if n.agent != nil {
		err = errors.Join(err, n.agent.Close())
	}
	return err
}
