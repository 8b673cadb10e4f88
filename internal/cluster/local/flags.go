package local

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/scenarios"
)

// sharedFlags gives the flags that all members share. Where a name repeats, etcd takes
// the last.
func sharedFlags(settings scenarios.Cluster, minor int) ([]scenarios.Flag, error) {
	var flags []scenarios.Flag
	if minor == 4 {
		// Later versions log JSON by themselves, which is what crashlog.Reason reads.
		flags = append(flags, scenarios.Flag{Name: "logger", Value: "zap"})
	}
	own := placement("", "", urls{}, "", "")
	for _, flag := range settings.Flags {
		// With config-file, etcd would ignore all its other flags.
		if _, taken := tuning.LookUp(own, flag.Name); taken || flag.Name == "config-file" {
			return nil, fmt.Errorf("the etcd flag %q is the run's own to set; remove it from cluster.flags", flag.Name)
		}
	}
	translated, err := tuning.ForEtcd(settings, minor)
	return append(flags, translated...), err
}

// urls are where a member listens, and where its peers are told to look for it.
type urls struct{ client, peer, advertised string }

// placement gives the flags that say who and where a member is.
func placement(name, dir string, at urls, peers, token string) []scenarios.Flag {
	return []scenarios.Flag{
		{Name: "name", Value: name},
		{Name: "data-dir", Value: dir},
		{Name: "listen-client-urls", Value: at.client},
		{Name: "advertise-client-urls", Value: at.client},
		{Name: "listen-peer-urls", Value: at.peer},
		{Name: "initial-advertise-peer-urls", Value: at.advertised},
		{Name: "initial-cluster", Value: peers},
		{Name: "initial-cluster-token", Value: token},
		// The default would be the journal, for a child of process 1.
		{Name: "log-outputs", Value: "stderr"},
	}
}

func electionTimeout(flags []scenarios.Flag) time.Duration {
	const etcdDefault, etcdMax = 1000, 50_000
	return time.Duration(min(max(tuning.Number(flags, "election-timeout"), etcdDefault), etcdMax)) * time.Millisecond
}

// placementAmong gives the flags with which a member finds its peers, and is known to them.
func (c *Cluster) placementAmong(m *member, peers []*member) []scenarios.Flag {
	return slices.Concat(c.tls.Flags(m.Name), c.auth.Flags(), placement(m.Name, m.Dir, c.urls(m), c.initialCluster(peers), c.token))
}

func (c *Cluster) initialCluster(peers []*member) string {
	var list []string
	for _, peer := range peers {
		list = append(list, peer.Name+"="+c.urls(peer).advertised)
	}
	return strings.Join(list, ",")
}

func (c *Cluster) urls(m *member) urls {
	peer := m.peer.String()
	return urls{
		client:     c.tls.URL(m.client.String()),
		peer:       c.tls.URL(peer),
		advertised: c.tls.URL(cmp.Or(c.network.advertised[m.Name], peer)),
	}
}
