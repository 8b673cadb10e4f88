package fidelity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A shape is a request with every field that is set, less what differs between two
// requests of one kind: keys, values, revisions and the IDs of leases.
type shape string

// The shapes that the documentation names.
const (
	create     shape = "TxnRequest{compare{target=MOD key mod_revision=0} success{request_put{key value}}}"
	update     shape = "TxnRequest{compare{target=MOD key mod_revision} success{request_put{key value}} failure{request_range{key}}}"
	remove     shape = "TxnRequest{compare{target=MOD key mod_revision} success{request_delete_range{key}} failure{request_range{key}}}"
	createTTL  shape = "TxnRequest{compare{target=MOD key mod_revision=0} success{request_put{key value lease}}}"
	updateTTL  shape = "TxnRequest{compare{target=MOD key mod_revision} success{request_put{key value lease}} failure{request_range{key}}}"
	get        shape = "RangeRequest{key limit=1}"
	grant      shape = "LeaseGrantRequest{TTL=3660}"
	cacheWatch shape = "WatchRequest{create_request{key range_end start_revision progress_notify=true prev_kv=true}} hasleader"
	// No API server watches events of its own accord. The checker needs a watch to see
	// them expire, and has one on etcd or one through the real server. These two shapes
	// are all that is exempt from the comparison, and only for events.
	checkersWatch    shape = "WatchRequest{create_request{key range_end start_revision}} hasleader"
	checkersAPIWatch shape = "WatchRequest{create_request{key range_end start_revision prev_kv=true}} hasleader"
)

var shapeNames = map[shape]string{
	create: "CREATE", update: "UPDATE", remove: "DELETE", createTTL: "CREATE with a lease", updateTTL: "UPDATE with a lease",
	get: "GET", grant: "GRANT", cacheWatch: "WATCH",
}

func (s shape) name() string { return cmp.Or(shapeNames[s], "`"+string(s)+"`") }

func shapeOf(request proto.Message, needsLeader bool) shape {
	text := string(request.ProtoReflect().Descriptor().Name()) + fieldsOf(request.ProtoReflect())
	if needsLeader {
		text += " hasleader"
	}
	return shape(text)
}

// varying names the numbers of which only zero is told from the rest.
var varying = []protoreflect.Name{"mod_revision", "create_revision", "version", "revision", "start_revision", "lease", "ID"}

// fieldsOf goes by the message's descriptor, so that it misses no option.
func fieldsOf(message protoreflect.Message) string {
	var parts []string
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !message.Has(field) {
			continue
		}
		if value := message.Get(field); field.IsList() {
			for j := range value.List().Len() {
				parts = append(parts, fieldOf(field, value.List().Get(j)))
			}
		} else {
			parts = append(parts, fieldOf(field, value))
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func fieldOf(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	name := string(field.Name())
	switch kind := field.Kind(); {
	case kind == protoreflect.MessageKind:
		return name + fieldsOf(value.Message())
	case kind == protoreflect.EnumKind:
		return fmt.Sprintf("%s=%s", name, field.Enum().Values().ByNumber(value.Enum()).Name())
	case kind == protoreflect.BytesKind, slices.Contains(varying, field.Name()) && value.Int() != 0:
		return name
	}
	return fmt.Sprintf("%s=%v", name, value)
}

func TestFidelityTellsShapesApart(t *testing.T) {
	txn := func(key string, revision int64, change func(*pb.Compare, *pb.PutRequest, *pb.RangeRequest)) *pb.TxnRequest {
		guard := &pb.Compare{Key: []byte(key), Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
		put, read := &pb.PutRequest{Key: []byte(key), Value: []byte(key)}, &pb.RangeRequest{Key: []byte(key)}
		if change != nil {
			change(guard, put, read)
		}
		return &pb.TxnRequest{
			Compare: []*pb.Compare{guard},
			Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: put}}},
			Failure: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: read}}},
		}
	}
	for _, same := range []*pb.TxnRequest{txn("a", 1, nil), txn("other", 99, nil)} {
		if got := shapeOf(same, false); got != update {
			t.Errorf("an update has the shape %s", got)
		}
	}
	seen := []shape{update}
	for _, other := range []shape{
		shapeOf(txn("a", 1, nil), true),
		shapeOf(txn("a", 0, nil), false),
		shapeOf(txn("a", 1, func(c *pb.Compare, _ *pb.PutRequest, _ *pb.RangeRequest) { c.Result = pb.Compare_GREATER }), false),
		shapeOf(txn("a", 1, func(_ *pb.Compare, p *pb.PutRequest, _ *pb.RangeRequest) { p.PrevKv = true }), false),
		shapeOf(txn("a", 1, func(_ *pb.Compare, p *pb.PutRequest, _ *pb.RangeRequest) { p.Lease = 7 }), false),
		shapeOf(txn("a", 1, func(_ *pb.Compare, _ *pb.PutRequest, r *pb.RangeRequest) { r.Limit = 1 }), false),
		shapeOf(txn("a", 1, func(_ *pb.Compare, _ *pb.PutRequest, r *pb.RangeRequest) { r.Limit = 2 }), false),
		shapeOf(txn("a", 1, func(_ *pb.Compare, _ *pb.PutRequest, r *pb.RangeRequest) { r.Serializable = true }), false),
	} {
		if slices.Contains(seen, other) {
			t.Errorf("two different requests have the shape %s", other)
		}
		seen = append(seen, other)
	}
}
