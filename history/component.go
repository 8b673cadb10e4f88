package history

import "time"

// ComponentEvent is something that befell a part of Kubernetes itself. There are such
// records only if ControlPlane.Controllers is set.
type ComponentEvent struct {
	// Time is when the run noticed it.
	Time      time.Duration `json:"time"`
	Component Component     `json:"component"`
	// Node is the Kubernetes node that it runs on, or is.
	Node   string          `json:"node"`
	Change ComponentChange `json:"change"`
	// Detail is an exit status with the line of the log that says why, or the reason
	// for which a node is not ready.
	Detail string `json:"detail,omitempty"`
}

// Component is a part of Kubernetes that depends on etcd.
type Component string

// The components.
const (
	ComponentAPIServer         Component = "kube-apiserver"
	ComponentControllerManager Component = "kube-controller-manager"
	ComponentScheduler         Component = "kube-scheduler"
	ComponentNode              Component = "node"
)

// ComponentChange is what happened to a component.
type ComponentChange string

// The changes of a component.
const (
	// ComponentExited says that its process ended, which the kubelet then starts again.
	ComponentExited ComponentChange = "exited"
	// ComponentDeposed says that it led, and has lost its lock or exited.
	ComponentDeposed ComponentChange = "lost-leadership"
	// ComponentNotReady says that a node which was ready no longer is.
	ComponentNotReady ComponentChange = "not-ready"
	// ComponentBack says that a new process runs, or that the node is ready again.
	ComponentBack ComponentChange = "back"
	// ComponentUnseen says that the run could not tell how it fared up to the end, so
	// that other changes may be missing.
	ComponentUnseen ComponentChange = "unseen"
)
