package history

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

// PreloadClient is the Client of calls that were never sent. Each stands for objects that the run put
// into the members' files before they started.
const PreloadClient = "preload"

// Call is one attempt at a request to etcd, or to a real API server. A request that is
// sent again is a new Call, with the same values.
type Call struct {
	// Time is read just before the request is sent, never when it was planned.
	Time time.Duration `json:"time"`
	// ID is above zero, and unique among the calls of a history.
	ID uint64 `json:"id"`
	// Client names the sender, which may have many calls in flight.
	Client string `json:"client,omitempty"`
	// Member is the member that the request was sent to, if that is known.
	Member  string  `json:"member,omitempty"`
	Purpose Purpose `json:"purpose,omitempty"`
	// Workload is set for PurposeLoad and PurposePopulate.
	Workload string  `json:"workload,omitempty"`
	Request  Request `json:"request"`
	// API is set for a call of the Kubernetes API, as ControlPlane describes it.
	API bool `json:"api,omitempty"`
}

// Purpose says why a call was made. Calls of every purpose are checked.
type Purpose string

// The purposes of a call.
const (
	// PurposeLoad is a workload's own traffic, the only kind that is measured.
	PurposeLoad Purpose = "load"
	// PurposePopulate writes a workload's objects before the clock starts.
	PurposePopulate Purpose = "populate"
	// PurposeBackground is a health check, a cache fill, the compactor, a probe, or an
	// imitated API server's try from an outdated cache.
	PurposeBackground Purpose = "background"
	// PurposeClosing reads the final state: one linearizable read fixes a
	// revision, then each member lists Cluster.Prefix at it, page by page, and
	// hashes its store at it. A call that fails is followed by a new one.
	PurposeClosing Purpose = "closing"
)

// Answer is how a call ended. A call has at most one.
type Answer struct {
	// Time is read as soon as the answer arrives.
	Time time.Duration `json:"time"`
	// Call is the ID of the call that it answers.
	Call    uint64  `json:"call"`
	Outcome Outcome `json:"outcome"`
	// Error is the server's or the transport's message, with no "rpc error"
	// prefix, for an outcome other than Succeeded.
	Error string `json:"error,omitempty"`
	// Response is set for the outcome Succeeded. Otherwise it has at most a Status.
	Response Response `json:"response,omitzero"`
}

// Outcome says whether a call took effect.
type Outcome string

// The outcomes of a call.
const (
	// Succeeded means that etcd replied. A failed compare is such a reply.
	Succeeded Outcome = "succeeded"
	// Failed means that the request certainly had no effect, and never will.
	Failed Outcome = "failed"
	// Unknown means that it may have taken effect, or may at any later time.
	Unknown Outcome = "unknown"
)

// Value stands for the bytes of a value. The zero Value is the empty value, and
// also what a keys-only read returns.
type Value struct {
	Hash uint64 `json:"hash,string"`
	Size int64  `json:"size"`
}

// Fingerprint gives the Value of b, from a 64-bit hash of all its bytes.
func Fingerprint(b []byte) Value {
	if len(b) == 0 {
		return Value{}
	}
	return Value{Hash: xxhash.Sum64(b), Size: int64(len(b))}
}

// KeyValue is a key as etcd reported it.
type KeyValue struct {
	Key            string `json:"key"`
	Value          Value  `json:"value,omitzero"`
	CreateRevision int64  `json:"createRevision,omitempty"`
	ModRevision    int64  `json:"modRevision,omitempty"`
	Version        int64  `json:"version,omitempty"`
	Lease          int64  `json:"lease,omitempty,string"`
}

// Response is etcd's reply to a Request. Which fields apply depends on the
// request.
type Response struct {
	// Revision is the revision in the reply's header.
	Revision int64 `json:"revision,omitempty"`
	// KVs holds what a range found, or the previous values that a put or a
	// delete asked for.
	KVs []KeyValue `json:"kvs,omitempty"`
	// Count is the number of keys in a range, or the number deleted.
	Count int64 `json:"count,omitempty"`
	More  bool  `json:"more,omitempty"`
	// Succeeded says that a transaction's compares held, and Responses answers
	// the requests of the branch that ran.
	Succeeded bool       `json:"succeeded,omitempty"`
	Responses []Response `json:"responses,omitempty"`
	// Lease and TTL (in seconds) answer a grant, a keep-alive or a
	// time-to-live. The last also gives the lease's keys, in KVs.
	Lease int64 `json:"lease,omitempty,string"`
	TTL   int64 `json:"ttl,omitempty"`
	// Hash and CompactRevision answer a Hash request.
	Hash            uint32 `json:"hash,omitempty"`
	CompactRevision int64  `json:"compactRevision,omitempty"`
	// Status is the HTTP status with which a real API server answered.
	Status int64 `json:"status,omitempty"`
}
