package kubeclient

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file keeps a whole cluster's controllers away from the run's objects. The checker
// takes any change to one that the run did not make for a violation.

// AmongControllers is called before the first Dial. The label is empty unless controllers
// run on the cluster. What must be found to be removed gets it, with the value "true".
func (d *Dialer) AmongControllers(label string) { d.label = label }

// idleNode has no kubelet. Pods on a node that does not exist would be collected.
const idleNode = "etcdbench"

// PrepareForPods gives a namespace what admission and the controllers ask of its pods.
func (c *Client) PrepareForPods(ctx context.Context, namespace string) error {
	if c.dialer.label == "" {
		return nil
	}
	// The controller that makes this account may not have got to it yet.
	err := c.ensure(ctx, "/api/v1/namespaces/"+namespace+"/serviceaccounts", `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}`)
	if err != nil {
		return err
	}
	// It goes NotReady in a minute, which must not change how real nodes are treated.
	return c.ensure(ctx, "/api/v1/nodes", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "spec": {"unschedulable": true},
		"metadata": {"name": %q, "labels": {%q: "true", "node.kubernetes.io/exclude-disruption": ""}}}`, idleNode, c.dialer.label))
}

// labels gives those of an object that must be found again, as JSON.
func (d *Dialer) labels() string {
	if d.label == "" {
		return "{}"
	}
	return fmt.Sprintf(`{%q: "true"}`, d.label)
}

func (w Write) amongControllers() bool { return w.label != "" }

func (w Write) node() string {
	if w.amongControllers() {
		return idleNode
	}
	return nodeName
}

// What the functions below do to the bytes that kube-apiserver 1.34 stores of a pod and of a Lease.
const (
	isolatedPodSaves       = 202
	isolatedNodeLeaseSaves = 91
	isolatedLeaseAdds      = 72
)

// isolatePod leaves nothing for the garbage collector, the scheduler or an eviction.
func isolatePod(pod *corev1.Pod) {
	pod.OwnerReferences, pod.Spec.SchedulerName, pod.Spec.AutomountServiceAccountToken = nil, "etcdbench", new(false)
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

// isolateStatus has a pod neither ready, which the controller manager would take back
// on a node that is not, nor finished, since it deletes those when there are many.
func isolateStatus(status *corev1.PodStatus) {
	if status.Phase == corev1.PodSucceeded {
		status.Phase = corev1.PodRunning
	}
	for i, condition := range status.Conditions {
		if condition.Type == corev1.PodReady {
			status.Conditions[i].Status = corev1.ConditionFalse
		}
	}
}

// isolateLease is for an object that lies in one of the cluster's own namespaces.
func isolateLease(meta *metav1.ObjectMeta, label string) {
	meta.OwnerReferences, meta.Labels = nil, map[string]string{label: "true"}
}
