// Package local runs a cluster on this machine, without root. Each member is a
// child process, so that a kill is a real SIGKILL: this program serving as etcd,
// or a stock etcd binary.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/datadir"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/local/port"
	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
	"github.com/etcdbench/etcdbench/internal/cluster/local/security"
	"github.com/etcdbench/etcdbench/internal/cluster/local/supervisor"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/cluster/procfs"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Config is the plan of a cluster.
type Config struct {
	Settings scenarios.Cluster
	// DataDirs are the folders below which the members keep their data: one for
	// all, or one for each. The default is the system's temporary folder.
	DataDirs []string
	// LogDir gets m0.log and so on. It is made if need be, and never removed.
	LogDir string
	// Recorder gets the members' events, and notices about their disks.
	Recorder history.Recorder
	// Binary is a stock etcd to run, as for etcdbin.Find. The default is this
	// program, whose main must call etcdbin.ServeIfMember.
	Binary string
	// NextBinary is the etcd to which a rolling restart may change, with the same default.
	NextBinary string
	// Faults are those that are planned. A mechanism that none needs is not set up.
	Faults faults.Specs
	// Authority signs the certificates of Settings.TLS. The default is one of its own.
	Authority *pki.Authority
}

// Cluster is a running local cluster.
type Cluster struct {
	// Maintenance is the probe's, but for Status.
	control.Maintenance

	// members holds those that faults will add too. It never changes.
	members []*member
	// program is what the members begin with, and next what they may change to.
	program, next etcdbin.Program
	settings      scenarios.Cluster
	// token goes into the cluster's ID, so that no two runs can ever mix.
	token        string
	rec          history.Recorder
	quota        int64
	autoCompacts bool
	probe        *cluster.Probe
	data         datadir.Set
	ports        port.Set
	network      network
	secrets      security.Secrets
	tls          security.TLS
	auth         security.Auth
	preloaded    preloaded
	stop         func() error
}

// Offers says what faults may do to a local cluster.
func Offers() control.Capabilities {
	offers := control.CanKill | control.CanShutDown | control.CanThrottle | control.CanMoveLeader | control.CanRunCommands |
		control.CanHoldDisks | control.CanFailDisks | control.CanDropUnsynced | control.CanAccessFiles |
		control.CanCutPeerLinks | control.CanCutClientLinks | control.CanSlowLinks | control.CanSplitDirections |
		control.CanMaintain | control.CanSnapshot | control.CanRestore | control.CanRestart | control.CanChangeMembership |
		control.CanReplaceCertificates | control.CanReadLogs | control.CanFillRaftLog
	if runtime.GOOS == "linux" {
		offers |= control.CanReadMemory
	}
	return offers
}

// These are the interfaces behind Offers. Restores includes Processes, and RaftLog includes Logs.
var _ interface {
	cluster.Cluster
	control.Stopper
	control.Throttler
	control.Memory
	control.Leadership
	control.Disks
	control.Files
	control.Links
	control.Snapshots
	control.Restores
	control.Restarts
	control.Membership
	control.Certificates
	control.RaftLog
} = (*Cluster)(nil)

// member is a unit, with its place in the cluster.
type member struct {
	*supervisor.Unit
	zone         string
	disk         datadir.Disk
	client, peer netip.AddrPort
	// identity is what it said at the start. Its ID and version may have changed since.
	identity cluster.Identity
	// outside is set while it has no vote: before it is added, and while it is replaced.
	outside atomic.Bool
	// excused is set if damage explains that it does not serve at the end of the run.
	excused atomic.Bool
	// garbled is set if its database can no longer be opened safely, and forgetful if
	// it has lost entries of its log.
	garbled, forgetful atomic.Bool
}

func (m *member) votes() bool { return !m.outside.Load() }

func (m *member) describe(id uint64, learner bool) history.Member {
	return history.Member{Name: m.Name, ID: id, Learner: learner, Zone: m.zone, FileSystem: m.disk.FileSystem, Device: m.disk.Device}
}

// startLimit is how long a new cluster gets to serve, besides its first election.
const startLimit = time.Minute

// Start starts the members and returns once all of them serve. The context bounds
// only the start: the cluster runs until Stop, or until this process ends. After
// an error nothing is left but the logs.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	c := &Cluster{}
	c.stop = sync.OnceValue(c.release)
	if err := c.start(ctx, cfg); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, cfg Config) (err error) {
	if cfg.Settings.Members < 1 {
		return errors.New("a cluster needs at least one member")
	}
	if c.program, err = etcdbin.Find(cfg.Binary, "--etcd"); err != nil {
		return err
	}
	if c.next, err = planChanges(cfg, c.program); err != nil {
		return err
	}
	cfg.Settings.Flags = shortenLog(cfg, min(c.program.Minor, c.next.Minor))
	flags, err := sharedFlags(cfg.Settings, c.program.Minor)
	if err != nil {
		return err
	}
	c.settings, c.rec = cfg.Settings, cfg.Recorder
	c.token = rand.Text()
	everyFlag := slices.Concat(flags, laterFlags(cfg.Faults))
	c.quota, c.autoCompacts = tuning.Quota(flags), tuning.AutoCompacts(everyFlag)
	dirs, err := c.prepare(cfg)
	if err != nil {
		return err
	}
	if err := c.connect(ctx, cfg, flags); err != nil {
		return err
	}
	if err := c.preload(ctx, cfg); err != nil {
		return err
	}
	for _, m := range c.members {
		if rules := cfg.Faults.DiskRules(); len(rules) > 0 {
			m.Volume, err = volume.Open(m.Dir, rules, cfg.Faults.Needs().Has(control.CanDropUnsynced))
		}
		if err == nil && m.votes() {
			err = m.Start()
		}
		if err != nil {
			return fmt.Errorf("member %s did not start: %w", m.Name, err)
		}
		m.AwaitFirstLog(ctx)
	}

	limit := startLimit + 2*electionTimeout(flags) + c.preloaded.allowance()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v; the logs are in %s", limit, cfg.LogDir))
	defer cancel()
	err = c.await(ctx, "did not start", func(ctx context.Context, m *member) (err error) {
		if err = c.awaitRead(ctx, m); err == nil {
			m.identity, err = c.probe.Identify(ctx, m.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	c.preloaded.served()
	if cfg.Settings.Auth {
		if err := c.enableAuth(ctx); err != nil {
			return err
		}
	}
	for _, m := range c.current() {
		if err := errors.Join(m.SettleStorage(), m.Enlist()); err != nil {
			return fmt.Errorf("member %s did not start: %w", m.Name, err)
		}
	}
	for _, notice := range append(datadir.Notices(dirs), tuning.Notices(everyFlag)...) {
		notice.Time = cfg.Recorder.Now()
		cfg.Recorder.Append(&notice)
	}
	return nil
}

// prepare gives each member its folder and ports.
func (c *Cluster) prepare(cfg Config) ([]datadir.Dir, error) {
	if err := os.MkdirAll(cfg.LogDir, 0o777); err != nil {
		return nil, fmt.Errorf("making the folder for the members' logs: %w", err)
	}
	names := cfg.Settings.MemberNames()
	parents := slices.Clone(cfg.DataDirs)
	for i, name := range cfg.Faults.AddedMembers(len(names)) {
		if len(parents) == len(names) {
			parents = append(parents, parents[i])
		}
		names = append(names, name)
	}
	dirs, err := c.data.Make(parents, names)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		m := &member{
			Unit: &supervisor.Unit{Name: name, Dir: dirs[i].Path, Log: filepath.Join(cfg.LogDir, name+".log"), Recorder: cfg.Recorder},
			zone: cluster.ZoneOf(cfg.Settings, name), disk: dirs[i].Disk,
		}
		c.members = append(c.members, m)
		if i >= cfg.Settings.Members {
			m.outside.Store(true)
			m.Postpone()
		}
		if m.client, err = c.ports.Reserve(); err == nil {
			m.peer, err = c.ports.Reserve()
		}
		if err != nil {
			return nil, fmt.Errorf("finding a free port: %w", err)
		}
	}
	return dirs, nil
}

// connect sets up the ways to each member, and gives it its command line.
func (c *Cluster) connect(ctx context.Context, cfg Config, flags []scenarios.Flag) (err error) {
	if cfg.Settings.TLS {
		var names []string
		for _, m := range c.members {
			names = append(names, m.Name)
		}
		if err := c.tls.Enable(names, cfg.Authority, &c.secrets); err != nil {
			return fmt.Errorf("making the certificates: %w", err)
		}
	}
	if cfg.Settings.Auth {
		if err := c.auth.Prepare(&c.secrets); err != nil {
			return fmt.Errorf("making the key for tokens: %w", err)
		}
	}
	if err := c.network.start(c.members, cfg.Faults.Needs(), cfg.Settings.Endpoints.Many()); err != nil {
		return fmt.Errorf("starting the proxies: %w", err)
	}
	var endpoints []cluster.Member
	for _, m := range c.members {
		endpoints = append(endpoints, cluster.Member{Name: m.Name, Endpoint: c.urls(m).client})
		command := supervisor.Command{Program: c.program, Tuning: flags, Place: c.place(m, c.current())}
		m.Edit(func(first *supervisor.Command) { *first = command })
	}
	c.probe, err = cluster.NewProbe(ctx, endpoints, c.Terms().Credentials)
	c.Maintenance = c.probe
	return err
}

// place gives the flags with which a member finds its peers, and is known to them.
func (c *Cluster) place(m *member, peers []*member) []scenarios.Flag {
	return slices.Concat(c.tls.Flags(m.Name), c.auth.Flags(), placement(m.Name, m.Dir, c.urls(m), c.initialCluster(peers), c.token))
}

func (c *Cluster) initialCluster(peers []*member) string {
	var list []string
	for _, peer := range peers {
		list = append(list, peer.Name+"="+c.urls(peer).advertised)
	}
	return strings.Join(list, ",")
}

// enableAuth returns once every member asks for a token.
func (c *Cluster) enableAuth(ctx context.Context) error {
	conn, err := c.probe.Conn(c.members[0].Name)
	if err != nil {
		return err
	}
	if err := c.auth.Enable(ctx, conn, retry); err != nil {
		return err
	}
	c.probe.UseToken(c.auth.RootToken)
	return c.AwaitHealthy(ctx)
}

func (c *Cluster) urls(m *member) urls {
	peer := m.peer.String()
	return urls{
		client:     c.tls.URL(m.client.String()),
		peer:       c.tls.URL(peer),
		advertised: c.tls.URL(cmp.Or(c.network.advertised[m.Name], peer)),
	}
}

// awaitRead returns once a member serves. The key need not exist.
func (c *Cluster) awaitRead(ctx context.Context, m *member) error {
	return c.probe.AwaitRead(ctx, m.Name, "health")
}

// AwaitHealthy implements cluster.Cluster.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	excused := c.excuseDamaged(ctx)
	return cmp.Or(c.await(ctx, "does not serve", c.awaitRead), excused)
}

// await waits for all members at once, and stops at the first whose process ends.
func (c *Cluster) await(ctx context.Context, failure string, wait func(context.Context, *member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, m := range c.current() {
		if m.excused.Load() {
			continue
		}
		group.Go(func() error {
			if err := m.WhileAlive(ctx, func(ctx context.Context) error { return wait(ctx, m) }); err != nil {
				return fmt.Errorf("member %s %s: %w", m.Name, failure, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Members implements cluster.Cluster.
func (c *Cluster) Members() []cluster.Member {
	var members []cluster.Member
	for _, m := range c.current() {
		members = append(members, cluster.Member{Name: m.Name, Endpoint: c.urls(m).client})
	}
	return members
}

// Describe implements cluster.Cluster. It answers from what the members said at
// the start, so it works while they are down.
func (c *Cluster) Describe(context.Context) (history.Cluster, error) {
	described := history.Cluster{Target: c.program.Target, Version: c.members[0].identity.Version, Quota: c.quota, AutoCompacts: c.autoCompacts}
	for _, m := range c.members[:c.settings.Members] {
		described.Members = append(described.Members, m.describe(m.identity.ID, m.identity.Learner))
	}
	c.preloaded.describe(&described)
	return described, nil
}

// Terms implements cluster.Cluster. The cluster is the run's own, so they forbid nothing.
func (c *Cluster) Terms() cluster.Terms {
	terms := cluster.Terms{Credentials: cluster.Credentials{TLS: c.tls.Client}, Token: c.auth.LoadToken, RootToken: c.auth.RootToken}
	if c.network.routes != nil {
		terms.Route = func(beside, member string) string { return c.tls.URL(c.network.routes[route{beside, member}]) }
	}
	return terms
}

// Answers implements cluster.Cluster.
func (c *Cluster) Answers(ctx context.Context, name string) bool {
	if m, err := c.member(name); err != nil || m.excused.Load() {
		return false
	}
	_, err := c.Status(ctx, name)
	return err == nil
}

// Leader implements control.Cluster.
func (c *Cluster) Leader(ctx context.Context) (string, error) {
	return cluster.FindLeader(ctx, c.Members(), c.statusWithoutPing)
}

func (c *Cluster) statusWithoutPing(ctx context.Context, name string) (*history.Status, error) {
	if _, err := c.running(name); err != nil {
		return nil, err
	}
	return c.probe.StatusWithoutPing(ctx, name)
}

// Status implements cluster.Source. It fails at once for a member that is known
// not to run.
func (c *Cluster) Status(ctx context.Context, name string) (*history.Status, error) {
	p, err := c.running(name)
	if err != nil {
		return nil, err
	}
	stopped := procfs.ThisMachine().Stopped(p.PID)
	status, err := c.probe.Status(ctx, name)
	if err != nil {
		return nil, err
	}
	status.Stopped = stopped
	return status, nil
}

// Metrics implements cluster.Source, and adds what only the system knows.
func (c *Cluster) Metrics(ctx context.Context, name string) (*history.Metrics, error) {
	p, err := c.running(name)
	if err != nil {
		return nil, err
	}
	page, err := c.probe.Scrape(ctx, name)
	if err != nil {
		return nil, err
	}
	page.Metrics.DiskWritten = process.DiskWritten(p.PID)
	page.Metrics.Scheduling = procfs.ThisMachine().Scheduling(p.PID)
	page.Metrics.WALFsyncAdded = p.AddedToSyncs(page.Metrics.WALFsync)
	return page.Metrics, nil
}

// current lists the members that vote now.
func (c *Cluster) current() []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !m.votes() })
}

func (c *Cluster) member(name string) (*member, error) {
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no member %q", name)
	}
	return c.members[i], nil
}

func (c *Cluster) running(name string) (*process.Process, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	return m.Running()
}

// Stop implements cluster.Cluster. It kills the members and removes their data.
func (c *Cluster) Stop() error {
	return c.stop()
}

func (c *Cluster) release() error {
	ctx, cancel := context.WithTimeout(context.Background(), process.KillLimit)
	defer cancel()
	errs := make([]error, len(c.members))
	var wg sync.WaitGroup
	for i, m := range c.members {
		wg.Go(func() { errs[i] = m.Retire(ctx) })
	}
	wg.Wait()
	if c.probe != nil {
		c.probe.Close()
	}
	c.network.release()
	c.ports.Release()
	return errors.Join(append(errs, c.secrets.Forget(), c.data.Remove())...)
}
