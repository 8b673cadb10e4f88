package kubeclient

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// podAnnotation holds a pod's mark. It is the one field that its creation, its binding
// and its status can all set.
const podAnnotation = "etcdbench"

// barePods is what kube-apiserver 1.34 stores of a pod after each edit, less its name.
var barePods = map[plan.Edit]int{0: 1186, plan.Bind: 1234, plan.Starting: 2158, plan.Running: 2345, plan.Stopped: 2391}

func barePod(w Write) int {
	if w.amongControllers() {
		return barePods[w.Edit] + len(w.Object) - isolatedPodSaves
	}
	return barePods[w.Edit] + len(w.Object)
}

const (
	container = "app"
	image     = "example.com/app:1.0"
)

func withMark(meta metav1.ObjectMeta, mark string) metav1.ObjectMeta {
	meta.Annotations = map[string]string{podAnnotation: mark}
	return meta
}

// buildPod gives a Deployment's pod with one bare container.
func buildPod(meta metav1.ObjectMeta, w Write, mark string) ([]byte, error) {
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

func buildBinding(meta metav1.ObjectMeta, w Write, mark string) ([]byte, error) {
	return wrap("v1", "Binding", &corev1.Binding{ObjectMeta: withMark(meta, mark), Target: corev1.ObjectReference{Kind: "Node", Name: w.node()}})
}

// statusPatch is what a kubelet sends.
type statusPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   corev1.PodStatus  `json:"status"`
}

func podStatus(w Write) corev1.PodStatus {
	const id = "containerd://3f1c9a7be2d84065a1c7e9f2b8d3065c4a9e71d2f08b6c35e4a1d97f2c6b8e05"
	now, edit := metav1.Now(), w.Edit
	status := corev1.PodStatus{Phase: corev1.PodPending, StartTime: &now, HostIP: "192.0.2.10", HostIPs: []corev1.HostIP{{IP: "192.0.2.10"}}}
	app := corev1.ContainerStatus{Name: container, Image: image, Started: new(edit == plan.Running), Ready: edit == plan.Running}
	ready := corev1.ConditionFalse
	switch edit {
	case plan.Running:
		status.Phase, ready, app.State.Running = corev1.PodRunning, corev1.ConditionTrue, &corev1.ContainerStateRunning{StartedAt: now}
	case plan.Stopped:
		status.Phase = corev1.PodSucceeded
		app.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}
	default:
		app.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	if edit != plan.Starting {
		status.PodIP, status.PodIPs, app.ContainerID = "198.51.100.7", []corev1.PodIP{{IP: "198.51.100.7"}}, id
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
