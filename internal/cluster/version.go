package cluster

import (
	"context"
	"encoding/json"
	"io"

	"go.etcd.io/etcd/api/v3/version"
)

// Versions reads a member's /version page: its own release, the version that the
// cluster has agreed on, and since etcd 3.6 that of its files.
func (p *Probe) Versions(ctx context.Context, member string) (version.Versions, error) {
	var versions version.Versions
	endpoint, err := p.endpoint(member)
	if err != nil {
		return versions, err
	}
	body, err := fetch(ctx, p.web, endpoint+"/version")
	if err != nil {
		return versions, err
	}
	defer func() { _ = body.Close() }()
	err = json.NewDecoder(io.LimitReader(body, pageLimit)).Decode(&versions)
	return versions, err
}
