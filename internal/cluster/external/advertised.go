package external

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// readAdvertised looks for a member's /metrics at its client URLs. Those are the cluster's
// word and not the user's, and may lead to anything, so only that member's own page counts.
func readAdvertised(ctx context.Context, m *pb.Member, access Access) *metricsURL {
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	access.MetricsURLs = advertisedURLs(m, access.Secure())
	read := readMetricsURLs(ctx, access)
	switch own := metricsURLOf(read, m.GetID()); {
	case own != nil:
		return own
	case len(read) == 0:
		return &metricsURL{err: errors.New("no such URL has the endpoints' scheme, a host and a port")}
	case slices.ContainsFunc(read, func(u *metricsURL) bool { return u.page != nil }):
		return &metricsURL{err: errors.New("/metrics there is another member's")}
	}
	return &metricsURL{err: errors.New("its /metrics cannot be read there")}
}

// advertisedURLs gives those of a member's client URLs that may be dialled.
func advertisedURLs(m *pb.Member, withTLS bool) (urls []string) {
	for _, text := range m.GetClientURLs() {
		base, ok := parseEndpoint(text, withTLS)
		u, err := url.Parse(base)
		if !ok || err != nil || strings.HasPrefix(base, "https://") != withTLS || slices.Contains(urls, base) {
			continue
		}
		// An unspecified address would lead to this machine.
		if ip, err := netip.ParseAddr(u.Hostname()); err != nil || !ip.WithZone("").Unmap().IsUnspecified() {
			urls = append(urls, base)
		}
	}
	return urls
}
