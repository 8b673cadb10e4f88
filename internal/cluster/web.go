package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
)

// pageLimit bounds a /metrics page, which is a few hundred kilobytes.
const pageLimit = 32 << 20

// ScrapeURL reads /metrics below a URL once. No user, password or token goes with it.
func ScrapeURL(ctx context.Context, url string, config *tls.Config) (*Page, error) {
	web := newWebClient(config)
	defer web.CloseIdleConnections()
	return scrape(ctx, web, url)
}

func scrape(ctx context.Context, web *http.Client, url string) (*Page, error) {
	body, err := fetch(ctx, web, url+"/metrics")
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return parseMetrics(io.LimitReader(body, pageLimit))
}

func fetch(ctx context.Context, web *http.Client, url string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := web.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("%s answered %s", req.URL, resp.Status)
	}
	return resp.Body, nil
}

// newWebClient returns the client for /metrics. It uses no proxy.
func newWebClient(config *tls.Config) *http.Client {
	return &http.Client{
		// Compressing the page would cost the member more than sending it.
		Transport: &http.Transport{DisableCompression: true, TLSClientConfig: config.Clone(), DialContext: dialToSpeakFirst},
		// A redirect could lead to a host that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// speakFirst reads nothing until it has written. A port that serves only gRPC
// speaks unasked, and net/http would print a complaint on the standard error.
type speakFirst struct {
	net.Conn
	spoken  chan struct{}
	release func()
}

func dialToSpeakFirst(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	spoken := make(chan struct{})
	return &speakFirst{conn, spoken, sync.OnceFunc(func() { close(spoken) })}, nil
}

func (c *speakFirst) Read(p []byte) (int, error) {
	<-c.spoken
	return c.Conn.Read(p)
}

func (c *speakFirst) Write(p []byte) (int, error) {
	c.release()
	return c.Conn.Write(p)
}

func (c *speakFirst) Close() error {
	c.release()
	return c.Conn.Close()
}
