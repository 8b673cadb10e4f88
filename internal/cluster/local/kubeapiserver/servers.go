// Package kubeapiserver runs real kube-apiserver processes on this machine, one beside each
// member of a cluster.
//
// They have no controllers and no nodes. They share one CA, which only the run can sign
// with, so each of its users may do everything. Nothing restarts a server: the end of one
// ends the Context of all. The clusters below them are known only as a cluster.Storage.
package kubeapiserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/port"
	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
	"github.com/etcdbench/etcdbench/internal/cluster/local/security"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Config is the plan of real API servers, one beside each member.
type Config struct {
	// Binary is kube-apiserver, as for CheckBinary.
	Binary string
	// Scenario is the whole of it, and has passed CheckSettings.
	Scenario *scenarios.Scenario
	// Storage is reached at the endpoints of its Members, or by the Route of its Terms.
	Storage cluster.Storage
	// Authority is that of the clusters' Config, and is needed if they have TLS.
	Authority *pki.Authority
	// LogDir gets kube0.log and so on. It is made if need be, and never removed.
	LogDir string
}

// Servers is running API servers.
type Servers struct {
	described cluster.APIServers
	servers   []*server
	// users signs for the servers and their clients. etcd does not trust it.
	users   *pki.Authority
	secrets security.Secrets
	ports   port.Set
	life    context.Context
	end     context.CancelCauseFunc
	stop    func() error
}

var _ cluster.APIServerSet = (*Servers)(nil)

type server struct {
	cluster.APIServer
	address netip.AddrPort
	flags   []scenarios.Flag
	process *process.Process
}

// startLimit is how long each server adds to the time that all get to be ready.
const startLimit = time.Minute

// Start starts the API servers and returns once all are ready. The context
// bounds only the start: they run until Stop, or until this process ends. After an
// error nothing is left but the logs.
func Start(ctx context.Context, cfg Config) (*Servers, error) {
	set := &Servers{}
	set.life, set.end = context.WithCancelCause(context.Background())
	set.stop = sync.OnceValue(set.release)
	if err := set.start(ctx, cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("the API servers did not start: %w", err), set.Stop())
	}
	return set, nil
}

func (set *Servers) start(ctx context.Context, cfg Config) error {
	path, release, err := find(cfg.Binary)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.LogDir, 0o777); err != nil {
		return err
	}
	files, err := set.keepFiles(cfg)
	if err != nil {
		return fmt.Errorf("making their keys: %w", err)
	}
	ttl, common := sharedFlags(cfg.Scenario, cfg.Storage.Registry)
	set.described = cluster.APIServers{Version: release, EventTTL: ttl}
	for i := range cfg.Storage.Main.Members() {
		s := &server{}
		if s.address, err = set.ports.Reserve(); err != nil {
			return fmt.Errorf("finding a free port: %w", err)
		}
		set.servers = append(set.servers, s)
		s.Name = "kube" + strconv.Itoa(i)
		s.Endpoint = "https://" + s.address.String()
		s.flags = slices.Concat(common, files, s.place(i, cfg.Storage, cfg.Scenario.Cluster.Endpoints.Many()))
		set.described.Servers = append(set.described.Servers, s.APIServer)
	}

	limit := time.Duration(len(set.servers)) * startLimit
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v; the logs are in %s", limit, cfg.LogDir))
	defer cancel()
	// The first one writes the cluster's own objects alone, as under kubeadm. A server that
	// starts while another gives the Service "kubernetes" its address may never be ready.
	for _, group := range [][]*server{set.servers[:1], set.servers[1:]} {
		for _, s := range group {
			log := filepath.Join(cfg.LogDir, s.Name+".log")
			if s.process, err = process.Start(process.Command{Path: path, Args: tuning.Arguments(s.flags), Log: log}); err != nil {
				return err
			}
			go func() {
				set.end(fmt.Errorf("the API server %s ended: %s (see %s)", s.Name, s.process.Wait().Explain(), log))
			}()
		}
		if err := set.awaitReady(ctx, group, cfg.Storage); err != nil {
			return err
		}
	}
	return nil
}

// keepFiles makes the keys that all servers share, and gives the flags that name them.
func (set *Servers) keepFiles(cfg Config) (flags []scenarios.Flag, err error) {
	keep := func(content []byte, names ...string) {
		path, failure := set.secrets.Keep(content)
		err = cmp.Or(err, failure)
		for _, name := range names {
			flags = append(flags, scenarios.Flag{Name: name, Value: path})
		}
	}
	if set.users, err = pki.New(); err != nil {
		return nil, err
	}
	serving, _, err := set.users.Member(pki.Lasting())
	if err != nil {
		return nil, err
	}
	keep(set.users.Certificate(), "client-ca-file")
	// A server will not start without a key for tokens, though none is ever issued.
	keep(serving, "tls-cert-file", "tls-private-key-file", "service-account-key-file", "service-account-signing-key-file")
	if cfg.Scenario.Cluster.TLS {
		client, _, err := cfg.Authority.Member(pki.Lasting())
		if err != nil {
			return nil, err
		}
		keep(cfg.Authority.Certificate(), "etcd-cafile")
		keep(client, "etcd-certfile", "etcd-keyfile")
	}
	if provider := cfg.Scenario.Cluster.Provider(); provider != "" {
		keep(encryptionConfig(provider), "encryption-provider-config")
	}
	return flags, err
}

func (set *Servers) awaitReady(ctx context.Context, servers []*server, storage cluster.Storage) error {
	config, err := set.Login("etcdbench", "system:masters")
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: 5 * time.Second}
	defer client.CloseIdleConnections()
	for _, s := range servers {
		for {
			unready := s.serves(ctx, client, "/readyz")
			if unready == nil {
				unready = s.serves(ctx, client, "/api/v1/namespaces/default/services/kubernetes")
			}
			// A server would try its first writes for half a minute before it gave up.
			full := errors.Join(refusesWrites(ctx, storage.Main, "cluster"), refusesWrites(ctx, storage.Events, "cluster.events"))
			if full != nil && unready != nil {
				return full
			}
			if set.life.Err() != nil {
				return context.Cause(set.life)
			}
			if unready == nil {
				break
			}
			if !sleep.For(ctx, 100*time.Millisecond) {
				return fmt.Errorf("%s is not ready (%w): %w", s.Name, unready, context.Cause(ctx))
			}
		}
	}
	return nil
}

// failedCheck matches such a line of /readyz as "[-]etcd failed: reason withheld".
var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+)`)

func (s *server) serves(ctx context.Context, client *http.Client, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Endpoint+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	if err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	failed := []string{path + " says " + response.Status}
	for _, match := range failedCheck.FindAllSubmatch(page, -1) {
		failed = append(failed, string(match[1]))
	}
	return errors.New(strings.Join(failed, ", "))
}

// refusesWrites says whether a cluster, which may be nil, has reached its quota. It
// gets the scenario's field for that cluster.
func refusesWrites(ctx context.Context, c cluster.Cluster, field string) error {
	if c == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, err := c.Status(ctx, c.Members()[0].Name)
	if err == nil && slices.ContainsFunc(status.Alarms, func(alarm string) bool { return strings.Contains(alarm, "NOSPACE") }) {
		return fmt.Errorf("etcd reached its quota (NOSPACE) before they had written their own objects; raise %s.quota", field)
	}
	return nil
}

// Describe implements cluster.APIServerSet.
func (set *Servers) Describe() cluster.APIServers { return set.described }

// Login implements cluster.APIServerSet. Every user may do everything.
func (set *Servers) Login(user, group string) (*tls.Config, error) {
	return set.users.User(user, group)
}

// Context implements cluster.APIServerSet.
func (set *Servers) Context() context.Context { return set.life }

// Stop implements cluster.APIServerSet. It kills the servers.
func (set *Servers) Stop() error { return set.stop() }

func (set *Servers) release() error {
	set.end(errors.New("the API servers have been stopped"))
	ctx, cancel := context.WithTimeout(context.Background(), process.KillLimit)
	defer cancel()
	var errs []error
	for _, s := range set.servers {
		if s.process != nil && !s.process.Kill(ctx) {
			errs = append(errs, fmt.Errorf("the API server %s, process %d, has not ended after SIGKILL", s.Name, s.process.PID))
		}
	}
	set.ports.Release()
	return errors.Join(append(errs, set.secrets.Forget())...)
}
