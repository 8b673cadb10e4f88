package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/version"

	"github.com/etcdbench/etcdbench/internal/control"
)

// pageLimit bounds a /metrics page, which is a few hundred kilobytes.
const pageLimit = 32 << 20

// ScrapeURL reads /metrics below a URL once. No user, password or token goes with it.
func ScrapeURL(ctx context.Context, url string, config *tls.Config) (*Page, error) {
	client := newHTTPClient(config)
	defer client.CloseIdleConnections()
	return fetch(ctx, client, url+"/metrics", parseMetrics)
}

func fetch[T any](ctx context.Context, client *http.Client, url string, parse func(io.Reader) (T, error)) (none T, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return none, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return none, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return none, fmt.Errorf("%s answered %s", req.URL, resp.Status)
	}
	return parse(io.LimitReader(resp.Body, pageLimit))
}

// UseMetricsURL has Scrape read a member's page below another URL than its endpoint.
// id is the member's, or zero if that is not known yet.
func (p *Probe) UseMetricsURL(member, url string, id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.metricsURLs[member] = url
	if id != 0 {
		p.names[id] = member
	}
}

// Scrape reads a member's /metrics page.
func (p *Probe) Scrape(ctx context.Context, member string) (*Page, error) {
	m, err := FindMember(p.members, member, func(m control.Member) string { return m.Name })
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	url := p.metricsURLs[member]
	p.mu.Unlock()
	page, err := fetch(ctx, p.httpClient, cmp.Or(url, m.Endpoint)+"/metrics", parseMetrics)
	if err == nil && url != "" && p.isAnother(member, page.ID) {
		return nil, fmt.Errorf("%s served the metrics of another member, %x", url, page.ID)
	}
	return page, err
}

// isAnother reports whether the member is known to have another ID.
func (p *Probe) isAnother(member string, id uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.names[id] != member && slices.Contains(slices.Collect(maps.Values(p.names)), member)
}

// Versions reads a member's /version page: its own release, the version that the
// cluster has agreed on, and since etcd 3.6 that of its files.
func (p *Probe) Versions(ctx context.Context, member string) (versions version.Versions, err error) {
	m, err := FindMember(p.members, member, func(m control.Member) string { return m.Name })
	if err != nil {
		return versions, err
	}
	return fetch(ctx, p.httpClient, m.Endpoint+"/version", func(page io.Reader) (version.Versions, error) {
		err := json.NewDecoder(page).Decode(&versions)
		return versions, err
	})
}

// newHTTPClient returns the client for /metrics. It uses no proxy.
func newHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{
		// Compressing the page would cost the member more than sending it.
		Transport: &http.Transport{DisableCompression: true, TLSClientConfig: config.Clone(), DialContext: dialWriteFirst},
		// A redirect could lead to a host that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// writeFirstConn reads nothing until it has written. A port that serves only gRPC
// speaks unasked, and net/http would print a complaint on the standard error.
type writeFirstConn struct {
	net.Conn
	written chan struct{}
	release func()
}

func dialWriteFirst(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	written := make(chan struct{})
	return &writeFirstConn{conn, written, sync.OnceFunc(func() { close(written) })}, nil
}

func (c *writeFirstConn) Read(p []byte) (int, error) {
	<-c.written
	return c.Conn.Read(p)
}

func (c *writeFirstConn) Write(p []byte) (int, error) {
	c.release()
	return c.Conn.Write(p)
}

func (c *writeFirstConn) Close() error {
	c.release()
	return c.Conn.Close()
}
