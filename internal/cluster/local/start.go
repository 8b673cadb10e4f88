package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/datadir"
	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
	"github.com/etcdbench/etcdbench/internal/cluster/local/supervisor"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Config is the plan of a cluster.
type Config struct {
	Settings scenarios.Cluster
	// DataDirs are the directories below which the members keep their data: one for
	// all, or one for each. The default is the system's temporary directory.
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
	// MeterDisks counts what the members write even with no disk fault, if this machine can.
	MeterDisks bool
	// Authority signs the certificates of Settings.TLS. The default is one of its own.
	Authority *pki.Authority
	// SteadyState may be nil. With it, each database gets about Scatter bytes of free pages.
	SteadyState *history.SteadyState
	Scatter     int64
	// Population is nil unless TakesPopulation allows it.
	Population cluster.Population
	// Watchdog may be nil.
	Watchdog cluster.Watchdog
}

// startLimit is how long a new cluster gets to serve, besides its first election.
const startLimit = time.Minute

// Start starts the members and returns once all of them serve. The context bounds
// only the start: the cluster runs until Stop, or until this process ends. After
// an error nothing is left but the logs.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	c := &Cluster{rec: cfg.Recorder, watchdog: cfg.Watchdog, token: rand.Text()}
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
	if c.programs, err = planChanges(cfg); err != nil {
		return err
	}
	first := c.programs[control.FirstEtcd]
	cfg.Settings.Flags = shortenLog(cfg, min(first.Minor, c.programs[control.NextEtcd].Minor))
	flags, err := sharedFlags(cfg.Settings, first.Minor)
	if err != nil {
		return err
	}
	c.settings = cfg.Settings
	everyFlag := slices.Concat(flags, laterFlags(cfg.Faults))
	c.described = history.Cluster{Target: first.Target, Quota: tuning.Quota(flags), AutoCompacts: tuning.AutoCompacts(everyFlag)}
	dirs, err := c.prepare(cfg)
	if err != nil {
		return err
	}
	if err := c.connect(ctx, cfg, supervisor.Command{Program: first, Tuning: flags}); err != nil {
		return err
	}
	if err := c.preload(ctx, cfg); err != nil {
		return err
	}
	rules := cfg.Faults.DiskRules()
	if cfg.MeterDisks && volume.Check() == nil {
		rules = append(rules, control.DiskRule{Metered: true})
	}
	defer progress.Begin(ctx, "waiting for the members to start").End()
	began := time.Now()
	for _, m := range c.members {
		if len(rules) > 0 {
			m.Volume, err = volume.Open(m.Dir, rules, cfg.Faults.Needs().Has(control.CanDropUnsynced))
		}
		if err == nil && m.votes() {
			err = m.Start()
		}
		if err != nil {
			return fmt.Errorf("member %s did not start: %w", m.Name, err)
		}
		m.AwaitWAL(ctx)
	}

	limit := startLimit + 2*electionTimeout(flags) + c.loadTime(cfg.Population)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v; the logs are in %s", limit, cfg.LogDir))
	defer cancel()
	c.described.Members = make([]history.Member, cfg.Settings.Members)
	err = c.await(ctx, "did not start", func(ctx context.Context, m *member) error {
		identity, err := c.probe.AwaitIdentity(ctx, m.Name, healthKey)
		c.described.Members[slices.Index(c.members, m)] = m.describe(identity.ID, identity.Learner)
		if m == c.members[0] {
			c.described.Version = identity.Version
		}
		return err
	})
	if err != nil {
		return err
	}
	if preload := c.described.Preload; preload != nil {
		preload.Started = time.Since(began)
	}
	if cfg.Settings.Auth {
		if err := c.enableAuth(ctx); err != nil {
			return err
		}
	}
	for _, m := range c.voters() {
		if err := errors.Join(m.SettleVolume(), m.FinishStartup()); err != nil {
			return fmt.Errorf("member %s did not start: %w", m.Name, err)
		}
	}
	cluster.RecordNotices(c.rec, append(datadir.Notices(dirs), tuning.Notices(everyFlag)...)...)
	return nil
}

// prepare gives each member its directory, ports and keys.
func (c *Cluster) prepare(cfg Config) ([]datadir.Dir, error) {
	if err := os.MkdirAll(cfg.LogDir, 0o777); err != nil {
		return nil, fmt.Errorf("making the directory for the members' logs: %w", err)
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
			m.nonVoting.Store(true)
			m.Postpone()
		}
		if m.client, err = c.ports.Reserve(); err == nil {
			m.peer, err = c.ports.Reserve()
		}
		if err != nil {
			return nil, fmt.Errorf("finding a free port: %w", err)
		}
	}
	if cfg.Settings.TLS {
		if err := c.tls.Enable(names, cfg.Authority, &c.secrets); err != nil {
			return nil, fmt.Errorf("making the certificates: %w", err)
		}
	}
	if cfg.Settings.Auth {
		if err := c.auth.Prepare(&c.secrets); err != nil {
			return nil, fmt.Errorf("making the key for tokens: %w", err)
		}
	}
	return dirs, nil
}

// connect sets up the ways to each member, and gives it its command line.
func (c *Cluster) connect(ctx context.Context, cfg Config, command supervisor.Command) (err error) {
	if err := c.network.start(c.members, cfg.Faults.Needs(), cfg.Settings.Endpoints.Many()); err != nil {
		return fmt.Errorf("starting the proxies: %w", err)
	}
	for _, m := range c.members {
		command.Placement = c.placementAmong(m, c.voters())
		m.EditCommand(func(first *supervisor.Command) { *first = command })
	}
	c.probe, err = cluster.NewProbe(ctx, c.endpoints(c.members), c.Terms().Credentials)
	c.Maintenance = c.probe
	return err
}

// enableAuth returns once every member asks for a token.
func (c *Cluster) enableAuth(ctx context.Context) error {
	conn, err := c.probe.Conn(c.members[0].Name)
	if err != nil {
		return err
	}
	for _, step := range c.auth.Steps(conn) {
		if err := retry(ctx, retryLimit, step); err != nil {
			return fmt.Errorf("turning auth on: %w", err)
		}
	}
	c.probe.UseToken(c.auth.RootToken)
	return c.AwaitHealthy(ctx)
}

// Stop implements cluster.Cluster. It kills the members and removes their data.
func (c *Cluster) Stop() error { return c.stop() }

func (c *Cluster) release() error {
	ctx, cancel := context.WithTimeout(context.Background(), process.KillLimit)
	defer cancel()
	errs := cluster.Parallel(c.members, func(m *member) error { return m.Stop(ctx) })
	if c.probe != nil {
		c.probe.Close()
	}
	c.network.release()
	c.ports.Release()
	return errors.Join(append(errs, c.secrets.Forget(), c.data.Remove())...)
}
