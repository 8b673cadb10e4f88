package history

import "time"

// WatchCall is a message sent on a watch stream. Exactly one of Create, Cancel
// and Progress is set. The first one with a given Stream opens that stream.
type WatchCall struct {
	Time time.Duration `json:"time"`
	// Stream is above zero, and unique to one gRPC stream. A watch that resumes
	// does so as a new watch on a new stream.
	Stream uint64 `json:"stream"`
	Client string `json:"client,omitempty"`
	Member string `json:"member,omitempty"`
	// Workload is set when the watch is a workload's own traffic, and not an
	// API server's cache or the checker's.
	Workload string `json:"workload,omitempty"`
	// Slow is set on a create whose client dawdles or asks for the past on purpose, so
	// that the times of its answers say nothing of etcd.
	Slow bool `json:"slow,omitempty"`
	// Create is answered by a WatchAnswer with Created set. A stream's creates
	// are answered in the order in which they were sent.
	Create *Watch `json:"create,omitempty"`
	// Cancel ends the watch with the ID Watch. With Create, Watch is the ID that the
	// client chose, or zero.
	Cancel bool  `json:"cancel,omitempty"`
	Watch  int64 `json:"watch,omitempty"`
	// Progress asks for a progress notice that covers the whole stream.
	Progress bool `json:"progress,omitempty"`
	// API is set for a watch of the Kubernetes API, as ControlPlane describes it.
	API bool `json:"api,omitempty"`
}

// Watch is what a watch asked for.
type Watch struct {
	Key string `json:"key"`
	End string `json:"end,omitempty"`
	// Revision is the first revision wanted, or zero for those after the one in
	// the header of the answer that creates the watch.
	Revision       int64 `json:"revision,omitempty"`
	PrevKV         bool  `json:"prevKV,omitempty"`
	ProgressNotify bool  `json:"progressNotify,omitempty"`
	NoPut          bool  `json:"noPut,omitempty"`
	NoDelete       bool  `json:"noDelete,omitempty"`
	Fragment       bool  `json:"fragment,omitempty"`
}

// WatchAnswer is one message from the server, as it was sent. One that has no
// events and neither creates nor cancels a watch is a progress notice.
type WatchAnswer struct {
	// Time is read as soon as the message arrives.
	Time   time.Duration `json:"time"`
	Stream uint64        `json:"stream"`
	// Watch is the watch's ID. It is -1 for a progress notice that covers the
	// whole stream, and for a create that was refused.
	Watch int64 `json:"watch"`
	// Revision is the revision in the message's header.
	Revision        int64   `json:"revision,omitempty"`
	Created         bool    `json:"created,omitempty"`
	Canceled        bool    `json:"canceled,omitempty"`
	CancelReason    string  `json:"cancelReason,omitempty"`
	CompactRevision int64   `json:"compactRevision,omitempty"`
	Fragment        bool    `json:"fragment,omitempty"`
	Events          []Event `json:"events,omitempty"`
	// Status is the HTTP status with which a real API server refused or ended the
	// watch. With 410, CompactRevision is the revision that the watch needed next.
	Status int64 `json:"status,omitempty"`
}

// Event is one change to a key. A delete's KV has only Key and ModRevision.
type Event struct {
	Delete bool      `json:"delete,omitempty"`
	KV     KeyValue  `json:"kv"`
	Prev   *KeyValue `json:"prev,omitempty"`
}

// WatchEnd says that a stream has ended. Nothing follows on it.
type WatchEnd struct {
	Time   time.Duration `json:"time"`
	Stream uint64        `json:"stream"`
	// Error is empty if the client closed the stream.
	Error string `json:"error,omitempty"`
	// Awaited is the revision that the client was waiting for the stream to
	// reach when it gave up. The cluster was healthy and had that revision.
	Awaited int64 `json:"awaited,omitempty"`
}
