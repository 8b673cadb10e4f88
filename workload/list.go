package workload

import (
	"context"
	"errors"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// A listing reads a span page by page, all at one revision.
type listing struct {
	span
	// revision is zero until the first page has fixed it, unless it was given.
	revision int64
	// local reads the member's own state, without asking the leader.
	local    bool
	keysOnly bool
	// listed counts the keys so far.
	listed int64
	done   bool
}

// page reads the next keys. After an error the listing is where it was.
func (l *listing) page(ctx context.Context, c *etcdclient.Client, why etcdclient.Cause, limit int64) error {
	request := l.request()
	request.Limit, request.Revision, request.Serializable, request.KeysOnly = limit, l.revision, l.local, l.keysOnly
	reply, err := c.Range(ctx, why, request)
	if err != nil {
		return err
	}
	if l.revision == 0 {
		l.revision = reply.GetHeader().GetRevision()
	}
	kvs := reply.GetKvs()
	l.listed += int64(len(kvs))
	if l.done = !reply.GetMore(); l.done {
		return nil
	}
	if len(kvs) == 0 || string(kvs[len(kvs)-1].GetKey()) < l.key {
		return errors.New("etcd promised more keys after a page that did not move the list on")
	}
	l.key = string(kvs[len(kvs)-1].GetKey()) + "\x00"
	return nil
}

// list reads a whole span at the current revision, which it returns.
func list(ctx context.Context, c *etcdclient.Client, why etcdclient.Cause, keys span, limit int64) (int64, error) {
	l := listing{span: keys}
	for !l.done {
		if err := l.page(ctx, c, why, limit); err != nil {
			return 0, err
		}
	}
	return l.revision, nil
}
