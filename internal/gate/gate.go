// Package gate decides which requests may go to a cluster that the run did not make.
//
// etcd has had bugs by which one valid request crashes its members or makes them diverge.
// Every Kubernetes cluster exercises the few shapes that kube-apiserver sends, so a workload
// is held to those. A second list has what the run needs for itself. Both are allow-lists,
// down to a request's fields: an option that they do not name is refused.
package gate

import (
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"
)

// Gate holds the terms of one run. It is safe for concurrent use while nobody changes it.
type Gate struct {
	// Prefix starts all the run's keys. If it is empty, no key is the run's.
	Prefix string
	// Maintenance admits what affects every client, such as a compaction.
	Maintenance bool
	// Namespaces start the keys that real API servers keep for the run, outside Prefix.
	// The delete fault may remove them.
	Namespaces []string
}

// Refusal is the error for a request that must not be sent.
type Refusal struct{ request, why string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("a request (%s) was not sent to a cluster that the run did not make, since %s", r.request, r.why)
}

// A reason is why a request is refused, or admitted.
type reason string

const (
	admitted         reason = ""
	notKubernetes    reason = "kube-apiserver sends none like it; if the cluster may be destroyed, say --disposable"
	notHousekeeping  reason = "it is not among the requests that a run needs for itself"
	outsidePrefix    reason = "it reaches outside the run's prefix"
	needsMaintenance reason = "it affects every client; --allow-maintenance permits it"
)

func (r reason) on(request proto.Message) error {
	if r == admitted {
		return nil
	}
	return &Refusal{string(proto.MessageName(request).Name()), string(r)}
}

func (g *Gate) maintenance() reason {
	if g.Maintenance {
		return admitted
	}
	return needsMaintenance
}

func (g *Gate) own(key, end []byte) reason {
	if within(g.Prefix, string(key), string(end)) {
		return admitted
	}
	return outsidePrefix
}

// within reports whether a key, or a range that is not empty, lies below a prefix. The
// end "\x00", which to etcd is no end at all, sorts before the key and so does not.
func within(prefix, key, end string) bool {
	if prefix == "" || !strings.HasPrefix(key, prefix) {
		return false
	}
	return end == "" || key < end && (strings.HasPrefix(end, prefix) || end == clientv3.GetPrefixRangeEnd(prefix))
}
