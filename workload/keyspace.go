package workload

import (
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/internal/gate"
)

// A keyspace is the prefix below which a run keeps its keys. The empty one is the
// whole cluster, laid out as Kubernetes lays it out.
type keyspace string

func (k keyspace) registry() string {
	if k == "" {
		return "/registry/"
	}
	return string(k) + "registry/"
}

func (k keyspace) dir(r resource) string { return k.registry() + r.path + "/" }

// health is read by health checks, and never written.
func (k keyspace) health() string { return k.registry() + "health" }

func (k keyspace) compactKey() string { return string(k) + gate.CompactKey }

// A span is a range of keys as etcd takes it.
type span struct{ key, end string }

func below(prefix string) span {
	if prefix == "" {
		return span{"\x00", "\x00"}
	}
	return span{prefix, clientv3.GetPrefixRangeEnd(prefix)}
}
