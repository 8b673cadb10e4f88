package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
)

// seed replaces the data of a member that does not run with a database file, as
// etcdutl snapshot restore does. All members of a cluster get the same token.
func (c *Cluster) seed(m *member, file, token string, bump uint64, hashed bool) error {
	var peers []string
	for _, peer := range c.current() {
		peers = append(peers, peer.name+"="+c.urls(peer).advertised)
	}
	if err := os.RemoveAll(filepath.Join(m.dir, "member")); err != nil {
		return err
	}
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, SkipHashCheck: !hashed, Name: m.name, OutputDataDir: m.dir,
		PeerURLs: []string{c.urls(m).advertised}, InitialCluster: strings.Join(peers, ","), InitialClusterToken: token,
		RevisionBump: bump, MarkCompacted: bump > 0,
	})
	if err != nil {
		return fmt.Errorf("restoring %s: %w", m.name, err)
	}
	return nil
}
