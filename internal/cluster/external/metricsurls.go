package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/control"
)

// metricsRemedy ends a notice of a member without /metrics.
const metricsRemedy = "If etcd serves it on another port, as under k3s and RKE2, give that with --metrics-urls."

// ParseMetricsURLs reads URLs between commas, as etcd's --listen-metrics-urls has them, and
// gives them without their path. One without a scheme is http, which is what k3s and RKE2 serve.
// No error repeats a part of a URL that could be a secret.
func ParseMetricsURLs(list string) ([]string, error) {
	if strings.Contains(list, "@") {
		return nil, errors.New("a metrics URL has credentials in it, which /metrics does not take; leave them out")
	}
	var urls []string
	for i, text := range strings.Split(list, ",") {
		base, ok := parseEndpoint(strings.TrimSuffix(strings.TrimSpace(text), "/metrics"), false)
		switch {
		case !ok:
			return nil, fmt.Errorf("metrics URL number %d is not http://HOST:PORT, https://HOST:PORT or HOST:PORT", i+1)
		case slices.Contains(urls, base):
			return nil, fmt.Errorf("the metrics URL %s is given twice", base)
		}
		urls = append(urls, base)
	}
	return urls, nil
}

// A metricsURL is one of Access.MetricsURLs, with what it first served.
type metricsURL struct {
	url string
	// page names its member. It is nil if err is set.
	page *cluster.Page
	err  error
}

func readMetricsURLs(ctx context.Context, access Access) []*metricsURL {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return cluster.Parallel(access.MetricsURLs, func(url string) *metricsURL {
		page, err := cluster.ScrapeURL(ctx, url, access.TLS)
		if err == nil && page.ID == 0 {
			err = errors.New("it has no etcd_server_id, so it is not an etcd member's")
		}
		if err != nil {
			err = fmt.Errorf("the metrics URL %s cannot be used: %w; give one of a member's --listen-metrics-urls", url, err)
			return &metricsURL{url: url, err: err}
		}
		return &metricsURL{url: url, page: page}
	})
}

// checkOwners refuses pages that are not those of distinct members of the cluster.
// listed is empty if the cluster's members are not known.
func checkOwners(urls []*metricsURL, listed []*pb.Member) error {
	owners := map[uint64]string{}
	for _, u := range urls {
		if u.page == nil {
			continue
		}
		id := u.page.ID
		switch {
		case len(listed) > 0 && !slices.ContainsFunc(listed, func(m *pb.Member) bool { return m.GetID() == id }):
			return fmt.Errorf("the metrics URL %s belongs to the member %x, which is not in this cluster; %w",
				u.url, id, ErrMixedEndpoints)
		case owners[id] != "":
			return fmt.Errorf("the metrics URLs %s and %s lead to the same member, %x; %w",
				owners[id], u.url, id, ErrMixedEndpoints)
		}
		owners[id] = u.url
	}
	return nil
}

// metricsURLOf gives nil if no page names the member.
func metricsURLOf(urls []*metricsURL, id uint64) *metricsURL {
	i := slices.IndexFunc(urls, func(u *metricsURL) bool { return u.page != nil && u.page.ID == id })
	if i < 0 {
		return nil
	}
	return urls[i]
}

// use has a probe read a member's metrics at the URL, whose page has that member's ID.
//
// etcd derives an ID from the peer URLs and the cluster's token, so clusters that are set up
// alike share their IDs. So the page must also count an answer that the member gives, and
// agree with its status where that can be read.
func (u *metricsURL) use(ctx context.Context, probe *cluster.Probe, m control.Member) error {
	probe.UseMetricsURL(m.Name, u.url, u.page.ID)
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	list, noList := listMembers(ctx, probe, m.Name)
	before, noStatus := probe.StatusWithoutPing(ctx, m.Name)
	page, noPage := probe.Scrape(ctx, m.Name)
	after, noMoreStatus := probe.StatusWithoutPing(ctx, m.Name)
	steady := cmp.Or(noStatus, noPage, noMoreStatus) == nil && page.DBSize != 0 && before.DBSize == after.DBSize
	if steady && page.DBSize != after.DBSize {
		return fmt.Errorf("the metrics URL %s tells of a database of %d bytes and %s of %d, "+
			"so it belongs to another cluster with the same member IDs; %w",
			u.url, page.DBSize, label(m), after.DBSize, ErrMixedEndpoints)
	}
	// Behind a proxy, another member may have answered.
	answered := cmp.Or(noList, noPage) == nil && list.GetHeader().GetMemberId() == u.page.ID
	if answered && page.SentBytes != nil && u.page.SentBytes != nil && *page.SentBytes == *u.page.SentBytes {
		return fmt.Errorf("the metrics URL %s did not count an answer of %s, "+
			"so it belongs to another cluster with the same member IDs; %w", u.url, label(m), ErrMixedEndpoints)
	}
	return nil
}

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

// findMetricsURL has the probe use the member's own, if it is among those given.
func findMetricsURL(ctx context.Context, probe *cluster.Probe, m control.Member, access Access) error {
	if len(access.MetricsURLs) == 0 {
		return nil
	}
	list, err := listMembers(ctx, probe, m.Name)
	if err != nil {
		return fmt.Errorf("%s does not say which member it is: %s", label(m), reason(err))
	}
	urls := readMetricsURLs(ctx, access)
	if err := checkOwners(urls, list.GetMembers()); err != nil {
		return err
	}
	if own := metricsURLOf(urls, list.GetHeader().GetMemberId()); own != nil {
		return own.use(ctx, probe, m)
	}
	// One that cannot be read may be its own.
	return checkAll(urls, func(u *metricsURL) error { return u.err })
}
