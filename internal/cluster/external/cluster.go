// Package external lets a run be a guest on a cluster that someone else runs. It
// dials only the endpoints that it is given, keeps the load below a prefix and away
// from the quota, and removes what the load left.
package external

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
)

// Target describes external clusters. A run has no hold on their machines.
var Target = cluster.Target{
	Name: "a running cluster (--endpoints)",
	Can:  func(fault faults.Spec) bool { return fault.Needs()&^(faults.NeedCommands|NeedsLeave) == 0 },
}

// NeedsLeave is what a run may do to someone's cluster only with Config.Maintenance.
const NeedsLeave = faults.NeedMaintenance | faults.NeedSnapshots

// Config is a visit to a cluster.
type Config struct {
	Access
	// Prefix comes from NewPrefix.
	Prefix Prefix
	// Maintenance allows what affects the cluster's other clients, such as compaction.
	Maintenance bool
	// Shards counts the runs that send a like load at the same time, if there are several.
	Shards int
	// Recorder gets the notices.
	Recorder history.Recorder
}

// Cluster is someone's running cluster.
type Cluster struct {
	*session
	// Maintenance is the probe's, but for Status.
	faults.Maintenance

	credentials cluster.Credentials
	maintenance bool
	guard       *guard
	// vacating removes the key by which the run told other shards that it was ready.
	vacating sync.WaitGroup
	stop     func() error
}

var _ cluster.Cluster = (*Cluster)(nil)

// Connect returns once every endpoint has shown that it can take a run. It changes
// nothing in the cluster. The context bounds only the start.
func Connect(ctx context.Context, cfg Config) (*Cluster, error) {
	if err := join(greetAll(ctx, cfg.Access)); err != nil {
		return nil, err
	}
	s, err := open(ctx, cfg.Access, cfg.Prefix)
	if err != nil {
		return nil, err
	}
	c := &Cluster{session: s, Maintenance: s.probe, credentials: cfg.Credentials, maintenance: cfg.Maintenance, guard: newGuard(cfg.Prefix)}
	c.stop, c.guard.loads = sync.OnceValue(c.leave), int64(max(cfg.Shards, 1))
	if err = join(each(s.members, func(m *member) error { return s.survey(ctx, m) })); err == nil {
		err = c.startGuard(ctx)
	}
	if err != nil {
		s.probe.Close()
		return nil, err
	}
	for _, notice := range c.notices(s.size(ctx)) {
		notice.Time = cfg.Recorder.Now()
		cfg.Recorder.Append(&notice)
	}
	return c, nil
}

// startGuard gives the guard its first readings. The later ones come with the
// sampler's calls of Status and Metrics.
func (c *Cluster) startGuard(ctx context.Context) error {
	for _, m := range c.members {
		c.guard.watch(m.Name, m.identity.Quota)
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	if err := join(each(c.members, func(m *member) error { return c.firstReading(ctx, m) })); err != nil {
		return err
	}
	return c.guard.begin()
}

func (c *Cluster) firstReading(ctx context.Context, m *member) error {
	switch {
	case m.noStatus == nil:
		status, err := c.Status(ctx, m.Name)
		if err != nil {
			return c.explain(m.Member, "read its status", err)
		}
		if len(status.Alarms) > 0 {
			return fmt.Errorf("the cluster has the alarm %s, and takes no writes; see etcdctl alarm list", strings.Join(status.Alarms, " and "))
		}
	case m.noMetrics == nil:
		if _, err := c.Metrics(ctx, m.Name); err != nil {
			return c.explain(m.Member, "read its metrics", err)
		}
	}
	return nil
}

// Members implements cluster.Cluster.
func (c *Cluster) Members() []cluster.Member { return c.probe.Members() }

// Describe implements cluster.Cluster. The quota is the least that a member told.
func (c *Cluster) Describe(context.Context) (history.Cluster, error) {
	described := history.Cluster{Target: "external", Version: c.version(), Prefix: c.prefix.text, Shared: true}
	for _, m := range c.members {
		described.Members = append(described.Members, history.Member{Name: m.Name, ID: m.id, Learner: m.identity.Learner})
		if quota := m.identity.Quota; quota > 0 && (described.Quota == 0 || quota < described.Quota) {
			described.Quota = quota
		}
	}
	return described, nil
}

// Terms implements cluster.Cluster. Admit relies on a Sampler that is running.
func (c *Cluster) Terms() cluster.Terms {
	return cluster.Terms{Credentials: c.credentials, NoCompaction: !c.maintenance, FirstLease: c.prefix.FirstLease(), Admit: c.guard.admit}
}

// Leader implements faults.Cluster.
func (c *Cluster) Leader(ctx context.Context) (string, error) { return cluster.Leader(ctx, c) }

// Status implements cluster.Source.
func (c *Cluster) Status(ctx context.Context, name string) (*history.Status, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	if m.noStatus != nil {
		return nil, m.noStatus
	}
	asked := time.Now()
	status, err := c.probe.Status(ctx, name)
	if err == nil {
		c.guard.observe(name, reading{asked, status.DBSize, status.Revision})
	}
	return status, err
}

// Metrics implements cluster.Source.
func (c *Cluster) Metrics(ctx context.Context, name string) (*history.Metrics, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	if m.noMetrics != nil {
		return nil, m.noMetrics
	}
	asked := time.Now()
	page, err := c.probe.Scrape(ctx, name)
	if err != nil {
		return nil, err
	}
	if m.noStatus != nil {
		c.guard.observe(name, reading{asked: asked, size: page.DBSize})
	}
	return page.Metrics, nil
}

// Answers implements cluster.Cluster.
func (c *Cluster) Answers(ctx context.Context, name string) bool {
	m, err := c.member(name)
	if err == nil {
		_, err = pb.NewKVClient(m.conn).Range(ctx, &pb.RangeRequest{Key: []byte(c.prefix.text), Serializable: true})
	}
	return err == nil
}

// AwaitHealthy implements cluster.Cluster.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	return errors.Join(each(c.members, func(m *member) error {
		if err := c.probe.AwaitRead(ctx, m.Name, c.prefix.text); err != nil {
			return fmt.Errorf("%s does not serve: %w", about(m.Member), err)
		}
		return nil
	})...)
}

func (c *Cluster) member(name string) (*member, error) {
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no member %q", name)
	}
	return c.members[i], nil
}

// Stop implements cluster.Cluster. It removes the run's keys and leases.
func (c *Cluster) Stop() error { return c.stop() }

func (c *Cluster) leave() error {
	defer c.probe.Close()
	defer c.vacating.Wait()
	if _, err := c.sweep(context.Background()); err != nil {
		return fmt.Errorf("keys below %s or their leases may be left: %w; remove them with the cleanup command that the run printed at its start", c.prefix, err)
	}
	return nil
}
