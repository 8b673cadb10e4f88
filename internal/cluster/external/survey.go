package external

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/units"
)

// extraLimit is how long a member gets to give what a run can do without.
const extraLimit = 3 * time.Second

// survey finds out what a member is, and what it lets us see of it. What it hides
// now is never asked for again.
func (s *session) survey(ctx context.Context, m *member) error {
	asking, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	m.identity, m.noStatus = s.probe.Identify(asking, m.Name)
	if err := m.noStatus; err != nil && !denied(err) && status.Code(err) != codes.Unimplemented {
		return s.explain(m.Member, "read its status", err)
	}
	scraping, cancel := context.WithTimeout(ctx, extraLimit)
	defer cancel()
	var page *cluster.Page
	if page, m.noMetrics = s.probe.Scrape(scraping, m.Name); m.noMetrics == nil {
		m.identity.Version = cmp.Or(m.identity.Version, page.Version)
		m.identity.Quota = cmp.Or(m.identity.Quota, page.Quota)
	}
	return nil
}

// size counts the cluster's members, and is zero if none will say.
func (s *session) size(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, extraLimit)
	defer cancel()
	list, _ := pb.NewClusterClient(s.members[0].conn).MemberList(ctx, &pb.MemberListRequest{})
	return len(list.GetMembers())
}

// notices says what a run on this cluster does not do or does not see.
func (c *Cluster) notices(size int) []history.Notice {
	compaction := "The run does not compact, since that takes --allow-maintenance."
	if c.maintenance {
		compaction = "The run compacts the whole cluster as cluster.compaction says."
	}
	notices := []history.Notice{{
		ID:   "cluster-settings-ignored",
		Text: "The cluster was already running, so the scenario's cluster.members, quota, flags, zones and tls are ignored. " + compaction,
	}}
	add := func(id, format string, applies func(*member) bool) {
		var names []string
		for _, m := range c.members {
			if applies(m) {
				names = append(names, m.Name)
			}
		}
		if len(names) > 0 {
			notices = append(notices, history.Notice{ID: id, Text: fmt.Sprintf(format, strings.Join(names, ", "))})
		}
	}
	add("no-status", "The Status of %s cannot be read, so database sizes, alarms and leader changes from there are absent.",
		func(m *member) bool { return m.noStatus != nil })
	add("no-metrics", "/metrics is out of reach on %s, so disk, peer, CPU and memory figures from there are absent.",
		func(m *member) bool { return m.noMetrics != nil })
	add("quota-assumed", "The quota of %s is not known, so the run assumes "+units.Size(assumedQuota).String()+".",
		func(m *member) bool { return m.identity.Quota == 0 })
	add("size-assumed", "The size of the database of %s is not known, so the run assumes that it is half full, and counts only its own writes.",
		func(*member) bool { return c.guard.blind })
	if size > len(c.members) {
		notices = append(notices, history.Notice{ID: "some-members", Text: fmt.Sprintf(
			"The endpoints cover %d of the cluster's %d members. The others are neither measured nor checked.", len(c.members), size)})
	}
	return notices
}

func (s *session) version() string {
	var identities []cluster.Identity
	for _, m := range s.members {
		identities = append(identities, m.identity)
	}
	return versionOf(identities)
}

// versionOf names each version that the members run.
func versionOf(identities []cluster.Identity) string {
	var versions []string
	for _, identity := range identities {
		if v := identity.Version; v != "" && !slices.Contains(versions, v) {
			versions = append(versions, v)
		}
	}
	return cmp.Or(strings.Join(versions, ", "), "unknown")
}
