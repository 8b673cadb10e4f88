package kind

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/etcdbench/etcdbench/history"
)

// This file records when Kubernetes' nodes go NotReady, the workers too.

const (
	readinessPoll    = 2 * time.Second
	readinessTimeout = 3 * time.Second
	// realNodes leaves out the one that the load's pods are bound to.
	realNodes = "/api/v1/nodes?labelSelector=%21" + label
	// fromCache has an API server answer without etcd.
	fromCache = "&resourceVersion=0"
)

// readiness follows the condition Ready of each node.
type readiness struct {
	rec history.Recorder

	mu   sync.Mutex
	last map[string]corev1.NodeCondition
}

func readyOf(node corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// note takes in a list, which may be older than the last. A node that was away between
// two lists still shows that, by the time of its last transition.
func (r *readiness) note(nodes []corev1.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil {
		r.last = map[string]corev1.NodeCondition{}
	}
	for _, node := range nodes {
		now := readyOf(node)
		before, known := r.last[node.Name]
		if known && !now.LastTransitionTime.After(before.LastTransitionTime.Time) {
			continue
		}
		r.last[node.Name] = now
		if before.Status == corev1.ConditionTrue {
			why := now.Message
			if now.Status == corev1.ConditionTrue {
				why = "while no API server showed it"
			}
			r.record(node.Name, history.ComponentNotReady, why)
		}
		if known && now.Status == corev1.ConditionTrue {
			r.record(node.Name, history.ComponentBack, "")
		}
	}
}

func (r *readiness) record(node string, change history.ComponentChange, detail string) {
	r.rec.Append(&history.ComponentEvent{Time: r.rec.Now(), Component: history.ComponentNode, Node: node, Change: change, Detail: detail})
}

func (p *controlPlane) pollNodes(ctx context.Context, through *node, options string) error {
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()
	list, err := get[corev1.NodeList](ctx, p.api, through.apiURL+realNodes+options)
	p.readiness.note(list.Items)
	return err
}

// pollNodesLast wants a current list, or records that there was none.
func (p *controlPlane) pollNodesLast() {
	var err error
	for _, n := range p.nodes {
		if err = p.pollNodes(context.Background(), n, ""); err == nil {
			return
		}
	}
	p.readiness.record("any", history.ComponentUnseen, err.Error())
}

func (p *controlPlane) allReady(ctx context.Context) error {
	list, err := get[corev1.NodeList](ctx, p.api, p.url(realNodes))
	for _, node := range list.Items {
		if ready := readyOf(node); ready.Status != corev1.ConditionTrue {
			return fmt.Errorf("the node %s is not ready: %s", node.Name, ready.Message)
		}
	}
	return err
}
