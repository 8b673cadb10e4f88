package history

// Request is one request of etcd's API. Exactly one field is set.
type Request struct {
	Range      *Range      `json:"range,omitempty"`
	Put        *Put        `json:"put,omitempty"`
	Delete     *Delete     `json:"delete,omitempty"`
	Txn        *Txn        `json:"txn,omitempty"`
	Grant      *Grant      `json:"grant,omitempty"`
	Revoke     *LeaseRef   `json:"revoke,omitempty"`
	KeepAlive  *LeaseRef   `json:"keepAlive,omitempty"`
	TimeToLive *LeaseRef   `json:"timeToLive,omitempty"`
	Compact    *AtRevision `json:"compact,omitempty"`
	Hash       *AtRevision `json:"hash,omitempty"`
}

// Range reads keys. Here and in the other requests, Key and End follow etcd: an
// empty End means Key alone, and the End "\x00" means every key from Key on.
type Range struct {
	Key          string `json:"key"`
	End          string `json:"end,omitempty"`
	Limit        int64  `json:"limit,omitempty"`
	Revision     int64  `json:"revision,omitempty"`
	Serializable bool   `json:"serializable,omitempty"`
	KeysOnly     bool   `json:"keysOnly,omitempty"`
	CountOnly    bool   `json:"countOnly,omitempty"`
	// SortBy and Order are empty for etcd's defaults: by key, with no sorting
	// asked for.
	SortBy            Field `json:"sortBy,omitempty"`
	Order             Order `json:"order,omitempty"`
	MinModRevision    int64 `json:"minModRevision,omitempty"`
	MaxModRevision    int64 `json:"maxModRevision,omitempty"`
	MinCreateRevision int64 `json:"minCreateRevision,omitempty"`
	MaxCreateRevision int64 `json:"maxCreateRevision,omitempty"`
}

// Field is a part of a key that a compare tests or a range sorts by.
type Field string

// The fields of a key.
const (
	FieldVersion        Field = "version"
	FieldCreateRevision Field = "createRevision"
	FieldModRevision    Field = "modRevision"
	FieldValue          Field = "value"
	FieldLease          Field = "lease"
)

// Order is the direction of a sort.
type Order string

// The directions of a sort.
const (
	Ascending  Order = "ascending"
	Descending Order = "descending"
)

// Put writes one key.
type Put struct {
	Key         string `json:"key"`
	Value       Value  `json:"value,omitzero"`
	Lease       int64  `json:"lease,omitempty,string"`
	PrevKV      bool   `json:"prevKV,omitempty"`
	IgnoreValue bool   `json:"ignoreValue,omitempty"`
	IgnoreLease bool   `json:"ignoreLease,omitempty"`
}

// Delete removes a key or a range of keys.
type Delete struct {
	Key    string `json:"key"`
	End    string `json:"end,omitempty"`
	PrevKV bool   `json:"prevKV,omitempty"`
}

// Txn runs Then if every compare of If holds, and otherwise Else. The branches
// hold ranges, puts, deletes and further transactions.
type Txn struct {
	If   []Compare `json:"if,omitempty"`
	Then []Request `json:"then,omitempty"`
	Else []Request `json:"else,omitempty"`
}

// Compare tests a field of a key, or of every key in a range, against Value
// (for FieldValue) or Number (for the others).
type Compare struct {
	Key      string   `json:"key"`
	End      string   `json:"end,omitempty"`
	Field    Field    `json:"field"`
	Relation Relation `json:"relation"`
	Number   int64    `json:"number"`
	Value    Value    `json:"value,omitzero"`
}

// Relation is how a key's field must stand to a compare's operand.
type Relation string

// The relations of a compare.
const (
	Equal    Relation = "="
	NotEqual Relation = "!="
	Less     Relation = "<"
	Greater  Relation = ">"
)

// Grant asks for a lease of TTL seconds. With Lease zero, etcd picks the ID.
type Grant struct {
	Lease int64 `json:"lease,omitempty,string"`
	TTL   int64 `json:"ttl"`
}

// LeaseRef names the lease of a revoke, a keep-alive or a time-to-live.
type LeaseRef struct {
	Lease int64 `json:"lease,string"`
	// Keys asks a time-to-live for the lease's keys.
	Keys bool `json:"keys,omitempty"`
}

// AtRevision names the revision of a compaction or of a member's hash.
type AtRevision struct {
	Revision int64 `json:"revision"`
	// Physical makes a compaction wait until the database has dropped the keys.
	Physical bool `json:"physical,omitempty"`
}
