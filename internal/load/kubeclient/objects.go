package kubeclient

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// This file has the objects of each kind, and their marks. The numbers in the functions that start
// with "bare" were read off what kube-apiserver 1.34 stores.

const (
	nodeName = "worker-1"
	someUID  = "0b6c2f0e-7d1a-4c53-9a48-5f3e8d21c7b9"
)

func bareEvent(w write) int { return 431 + 2*len(w.Object) }

func buildEvent(meta metav1.ObjectMeta, _ write, mark string) ([]byte, error) {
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

func ofNode(w write) bool { return strings.HasPrefix(w.Object, corev1.NamespaceNodeLease+"/") }

func bareLease(w write) int {
	if ofNode(w) {
		return 460 + len(w.Object) - w.ifIsolated(91)
	}
	return 355 + len(w.Object) + w.ifIsolated(72)
}

func buildLease(meta metav1.ObjectMeta, w write, mark string) ([]byte, error) {
	now := metav1.NowMicro()
	spec := coordinationv1.LeaseSpec{HolderIdentity: &mark, RenewTime: &now, LeaseDurationSeconds: new(int32(40))}
	if ofNode(w) {
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: nodeName, UID: someUID}}
	} else {
		spec.LeaseDurationSeconds = new(int32(15))
		spec.AcquireTime, spec.LeaseTransitions = &now, new(int32(0))
	}
	if w.amongControllers() {
		// It lies in one of the cluster's own namespaces, and must be found there.
		meta.OwnerReferences = nil
		meta.Labels = map[string]string{w.label: "true"}
	}
	return wrap("coordination.k8s.io/v1", "Lease", &coordinationv1.Lease{ObjectMeta: meta, Spec: spec})
}

const configMapKey = "value"

func bareConfigMap(w write) int { return 208 + len(w.Object) }

func buildConfigMap(meta metav1.ObjectMeta, _ write, mark string) ([]byte, error) {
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

func bareReport(w write) int { return 418 + len(w.Object) }

func buildReport(meta metav1.ObjectMeta, _ write, mark string) ([]byte, error) {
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

// podAnnotation holds a pod's mark. It is the one field that its creation, its binding
// and its status can all set.
const podAnnotation = "etcdbench"

// barePods is what kube-apiserver 1.34 stores of a pod after each edit, less its name.
var barePods = map[plan.Edit]int{0: 1186, plan.Bind: 1234, plan.Starting: 2158, plan.Running: 2345, plan.Stopped: 2391}

func barePod(w write) int { return barePods[w.Edit] + len(w.Object) - w.ifIsolated(202) }

const (
	container = "app"
	image     = "example.com/app:1.0"
)

func withMark(meta metav1.ObjectMeta, mark string) metav1.ObjectMeta {
	meta.Annotations = map[string]string{podAnnotation: mark}
	return meta
}

// buildPod gives a Deployment's pod with one bare container.
func buildPod(meta metav1.ObjectMeta, w write, mark string) ([]byte, error) {
	pod := corev1.Pod{ObjectMeta: withMark(meta, mark), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: container, Image: image}}}}
	pod.Labels = map[string]string{"app": container, "pod-template-hash": "6d4cf56db6"}
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "app-6d4cf56db6", UID: someUID, Controller: new(true), BlockOwnerDeletion: new(true),
	}}
	if w.Scheduled {
		pod.Spec.NodeName = w.node()
	}
	if w.amongControllers() {
		isolatePod(&pod)
	}
	return wrap("v1", "Pod", &pod)
}

func buildBinding(meta metav1.ObjectMeta, w write, mark string) ([]byte, error) {
	return wrap("v1", "Binding", &corev1.Binding{ObjectMeta: withMark(meta, mark), Target: corev1.ObjectReference{Kind: "Node", Name: w.node()}})
}

// statusPatch is what a kubelet sends.
type statusPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   corev1.PodStatus  `json:"status"`
}

func podStatus(w write) corev1.PodStatus {
	const id = "containerd://3f1c9a7be2d84065a1c7e9f2b8d3065c4a9e71d2f08b6c35e4a1d97f2c6b8e05"
	now, edit := metav1.Now(), w.Edit
	status := corev1.PodStatus{Phase: corev1.PodPending, StartTime: &now, HostIP: "192.0.2.10", HostIPs: []corev1.HostIP{{IP: "192.0.2.10"}}}
	app := corev1.ContainerStatus{Name: container, Image: image, Started: new(edit == plan.Running), Ready: edit == plan.Running}
	ready := corev1.ConditionFalse
	switch edit {
	case plan.Running:
		ready = corev1.ConditionTrue
		status.Phase = corev1.PodRunning
		app.State.Running = &corev1.ContainerStateRunning{StartedAt: now}
	case plan.Stopped:
		status.Phase = corev1.PodSucceeded
		app.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}
	default:
		app.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	if edit != plan.Starting {
		status.PodIP, status.PodIPs = "198.51.100.7", []corev1.PodIP{{IP: "198.51.100.7"}}
		app.ContainerID = id
	}
	status.ContainerStatuses = []corev1.ContainerStatus{app}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReadyToStartContainers, Status: ready, LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}
	if w.amongControllers() {
		isolateStatus(&status)
	}
	return status
}

// What follows keeps a whole cluster's controllers away from the run's objects. The checker
// takes any change to one that the run did not make for a violation.

// idleNode has no kubelet. Pods on a node that does not exist would be collected.
const idleNode = "etcdbench"

// labels gives those of an object that must be found again, as JSON.
func (d *Dialer) labels() string {
	if d.label == "" {
		return "{}"
	}
	return fmt.Sprintf(`{%q: "true"}`, d.label)
}

func (w write) amongControllers() bool { return w.label != "" }

func (w write) node() string {
	if w.amongControllers() {
		return idleNode
	}
	return nodeName
}

// ifIsolated is for the bytes by which that changes what kube-apiserver 1.34 stores of an object.
func (w write) ifIsolated(bytes int) int {
	if w.amongControllers() {
		return bytes
	}
	return 0
}

// isolatePod leaves nothing for the garbage collector, the scheduler or an eviction.
func isolatePod(pod *corev1.Pod) {
	pod.OwnerReferences = nil
	pod.Spec.SchedulerName = "etcdbench"
	pod.Spec.AutomountServiceAccountToken = new(false)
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

// A mark is the one text in an object that is the run's own, and so all that the history
// knows the object by. It is a stamp that no other write has, and then a payload that
// brings the object to its size. The stamp has these parts, the numbers in hexadecimal:
const (
	runDigits    = 5
	holderDigits = 1
	sizeDigits   = 6
	numberDigits = 8
	stampLength  = runDigits + holderDigits + sizeDigits + numberDigits
)

type marks struct {
	// run tells the marks from other people's text, and from those of earlier runs.
	run    string
	filler func(number uint64, length int) []byte
	made   atomic.Uint64
}

// next gives a new mark for a write whose object has bare bytes with only a stamp in it.
func (m *marks) next(w write, bare int) string {
	number := m.made.Add(1)
	return fmt.Sprintf("%s%0*x%0*x%0*x%s", m.run, holderDigits, w.Holder, sizeDigits, max(w.Size, bare), numberDigits, number,
		m.filler(number, max(w.Size-bare, 0)))
}

// read gives zeros for a text that is no mark of this run's.
func (m *marks) read(mark string) (value history.Value, holder plan.Holder) {
	if len(mark) < stampLength || !strings.HasPrefix(mark, m.run) {
		return history.Value{}, 0
	}
	// A damaged stamp has another hash, whatever is made of its numbers.
	h, _ := strconv.ParseUint(mark[runDigits:][:holderDigits], 16, 8)
	size, _ := strconv.ParseInt(mark[runDigits+holderDigits:][:sizeDigits], 16, 64)
	return history.Value{Hash: xxhash.Sum64String(mark), Size: max(size, 1)}, plan.Holder(h)
}

func (m *marks) value(mark string) history.Value {
	value, _ := m.read(mark)
	return value
}
