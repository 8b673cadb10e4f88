package history

import "time"

// ControlPlane describes the real Kubernetes API servers on top of the cluster. It
// is appended once they are ready, before any call through them.
//
// A call of the Kubernetes API is a Call with API set. It is written in etcd's terms,
// with the object's key in etcd and its resourceVersion as the revision:
//
//	call    Request                       Response
//	get     Range of Key                  KVs has the object, or is empty (404)
//	list    Range of Key to End           Revision, KVs and More; a later page asks for the first one's Revision
//	create  Txn: if mod = 0, then Put     Succeeded and Revision, or neither (409)
//	update  Txn: if mod = N, then Put     the same (409 or 404); a missing Lease or Event is created
//	patch   Txn: if mod > 0, then Put     the same (404); the answer to a pod's binding has no Revision
//	delete  Delete of Key                 Count 1 if the object went; else KVs has it, marked for deletion, or is empty (404)
//
// A KeyValue has only Key, ModRevision and Value, and only Revision and Status are in
// a reply's header. A Value covers the run's own stamp and payload, and is zero for an
// object that someone else wrote. Its Size is that of the whole object, as planned.
//
// A 409 or a 404 does not prove that a write or a delete changed nothing. The API server
// may have sent it to etcd twice, and the second attempt lost to the first. The 409 of a
// pod's binding, which may also wrap an error of etcd's, has the outcome Unknown.
//
// The delete of a pod may first rewrite it with the same Value, whether or not it then
// removes it. A write to a pod whose grace period is over succeeds with the revision that
// it found, stores nothing and removes the pod.
//
// A watch has one event in each WatchAnswer, and a bookmark is a progress
// notice. A delete's event has the object's last Value in Prev.
type ControlPlane struct {
	Time time.Duration `json:"time"`
	// Version is the API servers', such as v1.34.3.
	Version string      `json:"version"`
	Servers []APIServer `json:"servers"`
	// Registry starts the keys of their objects, and lies outside Cluster.Prefix.
	Registry string `json:"registry"`
	// EventTTL is how long they keep an event after its last write.
	EventTTL time.Duration `json:"eventTTL"`
	// Controllers is set if they are part of a whole cluster, whose components were watched.
	Controllers bool `json:"controllers,omitempty"`
}

// APIServer describes one real API server. Its name is the Client of its calls.
type APIServer struct {
	Name string `json:"name"`
	// Member is the one member that it talks to, or empty if it talks to several.
	Member string `json:"member,omitempty"`
}

// ViaAPI is the Workload.Via of traffic that goes through real API servers.
const ViaAPI = "api"

// Probe is an operation of the run's own that stands for a user of the cluster: it
// reads an object through a real API server and writes it back. Probes come due at a
// steady rate, whatever the workloads. Their calls have PurposeBackground.
type Probe struct {
	Operation
}

// Readiness is what a real API server's /readyz said.
type Readiness struct {
	// Sent is when it was asked, and Time when it answered or was given up.
	Time   time.Duration `json:"time"`
	Sent   time.Duration `json:"sent"`
	Server string        `json:"server"`
	Ready  bool          `json:"ready,omitempty"`
}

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
