package kubeclient

import (
	"encoding/json"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has the objects other than pods. The numbers in the functions that start
// with "bare" were read off what kube-apiserver 1.34 stores.

const (
	nodeName = "worker-1"
	someUID  = "0b6c2f0e-7d1a-4c53-9a48-5f3e8d21c7b9"
)

func bareEvent(w Write) int { return 431 + 2*len(w.Object) }

func buildEvent(meta metav1.ObjectMeta, _ Write, mark string) ([]byte, error) {
	pod, _, _ := strings.Cut(meta.Name, ".")
	now := metav1.Now()
	return wrap("v1", "Event", &corev1.Event{
		ObjectMeta:     meta,
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: meta.Namespace, Name: pod, UID: someUID},
		Reason:         "BackOff", Message: mark, Type: corev1.EventTypeWarning,
		Source:         corev1.EventSource{Component: "kubelet", Host: nodeName},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}

// eventBump is the patch with which a recorder counts an event up.
type eventBump struct {
	Count         int32       `json:"count"`
	LastTimestamp metav1.Time `json:"lastTimestamp"`
	Message       string      `json:"message"`
}

func ofNode(w Write) bool { return strings.HasPrefix(w.Object, corev1.NamespaceNodeLease+"/") }

func bareLease(w Write) int {
	switch {
	case w.amongControllers() && ofNode(w):
		return 460 + len(w.Object) - isolatedNodeLeaseSaves
	case w.amongControllers():
		return 355 + len(w.Object) + isolatedLeaseAdds
	case ofNode(w):
		return 460 + len(w.Object)
	}
	return 355 + len(w.Object)
}

func buildLease(meta metav1.ObjectMeta, w Write, mark string) ([]byte, error) {
	now := metav1.NowMicro()
	spec := coordinationv1.LeaseSpec{HolderIdentity: &mark, RenewTime: &now, LeaseDurationSeconds: new(int32(40))}
	if ofNode(w) {
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: nodeName, UID: someUID}}
	} else {
		spec.LeaseDurationSeconds, spec.AcquireTime, spec.LeaseTransitions = new(int32(15)), &now, new(int32(0))
	}
	if w.amongControllers() {
		isolateLease(&meta, w.label)
	}
	return wrap("coordination.k8s.io/v1", "Lease", &coordinationv1.Lease{ObjectMeta: meta, Spec: spec})
}

const configMapKey = "value"

func bareConfigMap(w Write) int { return 208 + len(w.Object) }

func buildConfigMap(meta metav1.ObjectMeta, _ Write, mark string) ([]byte, error) {
	return wrap("v1", "ConfigMap", &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{configMapKey: mark}})
}

const (
	reportGroup   = "wgpolicyk8s.io"
	reportVersion = reportGroup + "/v1alpha2"
	reportPlural  = "policyreports"
)

type report struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Results         string            `json:"results"`
}

func bareReport(w Write) int { return 418 + len(w.Object) }

func buildReport(meta metav1.ObjectMeta, _ Write, mark string) ([]byte, error) {
	return json.Marshal(report{metav1.TypeMeta{APIVersion: reportVersion, Kind: "PolicyReport"}, meta, mark})
}

func parseReport(body []byte) (marked, error) {
	var r report
	err := json.Unmarshal(body, &r)
	return marked{r.Metadata, r.Results}, err
}

func parseReports(body []byte) (metav1.ListMeta, []marked, error) {
	var list struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []report        `json:"items"`
	}
	err := json.Unmarshal(body, &list)
	found := make([]marked, len(list.Items))
	for i, r := range list.Items {
		found[i] = marked{r.Metadata, r.Results}
	}
	return list.Metadata, found, err
}
