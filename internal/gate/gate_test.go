package gate

import (
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

const (
	prefix  = "/team/etcdbench-0123456789abcdef/"
	barrier = "/team/etcdbench-fedcba9876543210/"
)

// A sample is a request in protobuf's text form, where P/ is the run's prefix, P0 its end, and
// M/ and M0 the same of the shards' barrier.
type sample struct {
	kind proto.Message
	text string
	want reason
}

func (s sample) request(t *testing.T) proto.Message {
	t.Helper()
	end := func(dir string) string { return strings.TrimSuffix(dir, "/") + "0" }
	text := strings.NewReplacer("P/", prefix, "P0", end(prefix), "M/", barrier, "M0", end(barrier)).Replace(s.text)
	request := s.kind.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), request); err != nil {
		t.Fatalf("%s: %v", s.text, err)
	}
	return request
}

var (
	read    = new(pb.RangeRequest)
	put     = new(pb.PutRequest)
	remove  = new(pb.DeleteRangeRequest)
	txn     = new(pb.TxnRequest)
	watch   = new(pb.WatchRequest)
	compact = new(pb.CompactionRequest)
)

const (
	ifAbsent  = `compare {key: "P/a" target: MOD mod_revision: 0} `
	ifAt7     = `compare {key: "P/a" target: MOD mod_revision: 7} `
	thenPut   = `success {request_put {key: "P/a" value: "x" lease: 3}} `
	elseGet   = `failure {request_range {key: "P/a"}} `
	compactor = `compare {key: "P/compact_rev_key" target: VERSION version: 0}
		success {request_put {key: "P/compact_rev_key" value: "0"}} failure {request_range {key: "P/compact_rev_key"}}`
)

var ofWorkloads = []sample{
	{txn, ifAbsent + thenPut, admitted},
	{txn, ifAt7 + thenPut + elseGet, admitted},
	{txn, ifAt7 + `success {request_delete_range {key: "P/a"}}` + elseGet, admitted},
	{txn, compactor, needsMaintenance},
	{txn, strings.ReplaceAll(ifAt7+thenPut+elseGet, "P/", "/registry/"), outsidePrefix},
	{txn, strings.ReplaceAll(compactor, "P/", ""), notKubernetes},
	{txn, ``, notKubernetes},
	{txn, thenPut, notKubernetes},
	{txn, ifAt7 + thenPut, notKubernetes},
	{txn, ifAt7 + ifAt7 + thenPut + elseGet, notKubernetes},
	{txn, ifAt7 + thenPut + elseGet + elseGet, notKubernetes},
	// etcd 18667: a read of a compacted revision beside a write splits the members.
	{txn, ifAt7 + thenPut + `failure {request_range {key: "P/a" revision: 2}}`, notKubernetes},
	{txn, ifAbsent + thenPut + `success {request_range {key: "P/a" revision: 2}}`, notKubernetes},
	// etcd 13554: a serializable transaction that only reads crashes a member.
	{txn, ifAt7 + `success {request_range {key: "P/a" serializable: true}}` + elseGet, notKubernetes},
	{txn, ifAbsent + `success {request_put {key: "/registry/a" value: "x"}}`, notKubernetes},
	{txn, ifAbsent + `success {request_put {key: "P/a" value: "x" prev_kv: true}}`, notKubernetes},
	{txn, ifAbsent + `success {request_put {key: "P/a" ignore_value: true}}`, notKubernetes},
	{txn, ifAbsent + `success {request_txn {}}`, notKubernetes},
	{txn, ifAt7 + `success {request_delete_range {key: "P/a" range_end: "P/b"}}` + elseGet, notKubernetes},
	{txn, `compare {key: "P/a" target: MOD result: GREATER mod_revision: 0}` + thenPut, notKubernetes},
	{txn, `compare {key: "P/a" range_end: "P/b" target: MOD mod_revision: 0}` + thenPut, notKubernetes},
	{txn, `compare {key: "P/a" target: VERSION version: 0}` + thenPut, notKubernetes},

	{read, `key: "P/a" limit: 1`, admitted},
	{read, `key: "P/a\000" range_end: "P/b" limit: 500 revision: 9`, admitted},
	{read, `key: "P/" range_end: "P0" count_only: true`, admitted},
	{read, `key: "P/a" range_end: "\000"`, outsidePrefix},
	{read, `key: "P/a" range_end: "P01"`, outsidePrefix},
	{read, `key: "P/b" range_end: "P/a"`, outsidePrefix},
	{read, `key: "/registry/pods"`, outsidePrefix},
	{read, ``, outsidePrefix},
	{read, `key: "P/a" serializable: true`, notKubernetes},
	{read, `key: "P/a" keys_only: true`, notKubernetes},
	{read, `key: "P/a" sort_order: DESCEND`, notKubernetes},
	{read, `key: "P/a" min_mod_revision: 1`, notKubernetes},
	{read, `key: "P/a" revision: -1`, notKubernetes},

	{watch, `create_request {key: "P/" range_end: "P0" start_revision: 5 prev_kv: true}`, admitted},
	{watch, `create_request {key: "P/a" progress_notify: true}`, admitted},
	{watch, `progress_request {}`, admitted},
	{watch, `create_request {key: "/" range_end: "0"}`, outsidePrefix},
	{watch, `create_request {key: "P/a" fragment: true}`, notKubernetes},
	{watch, `create_request {key: "P/a" filters: NOPUT}`, notKubernetes},
	{watch, `create_request {key: "P/a" watch_id: 4}`, notKubernetes},
	{watch, `cancel_request {}`, notKubernetes},

	{new(pb.LeaseGrantRequest), `TTL: 3660 ID: 5`, admitted},
	{new(pb.LeaseGrantRequest), `TTL: 0`, notKubernetes},
	{new(pb.LeaseRevokeRequest), `ID: 5`, notKubernetes},
	{new(pb.LeaseKeepAliveRequest), `ID: 5`, notKubernetes},
	{new(pb.LeaseTimeToLiveRequest), `ID: 5`, notKubernetes},
	{compact, `revision: 5`, needsMaintenance},
	{compact, `revision: 5 physical: true`, notKubernetes},
	{put, `key: "P/a" value: "x"`, notKubernetes},
	{remove, `key: "P/a"`, notKubernetes},
}

var ofHousekeeping = []sample{
	{new(pb.StatusRequest), ``, admitted},
	{new(pb.HashKVRequest), `revision: 4`, admitted},
	{new(pb.AlarmRequest), `action: GET`, admitted},
	{new(pb.AlarmRequest), `action: DEACTIVATE`, needsMaintenance},
	{new(pb.AlarmRequest), `action: ACTIVATE`, notHousekeeping},
	{new(pb.DefragmentRequest), ``, needsMaintenance},
	{compact, `revision: 5 physical: true`, needsMaintenance},
	{new(pb.MemberRemoveRequest), `ID: 1`, notHousekeeping},
	{new(pb.AuthDisableRequest), ``, notHousekeeping},

	{read, `key: "P/" range_end: "P0" serializable: true revision: 4`, admitted},
	{read, `key: "M/" range_end: "M0"`, admitted},
	{read, `key: "\000" range_end: "\000" count_only: true`, admitted},
	{read, `key: "/registry/" range_end: "/registry0" keys_only: true limit: 100`, admitted},
	{read, `key: "/registry/" range_end: "/registry0"`, outsidePrefix},
	{read, `key: "P/" range_end: "P0" sort_target: VALUE`, notHousekeeping},

	{put, `key: "M/12" value: "x" lease: 4`, admitted},
	{put, `key: "M/12" value: "x"`, notHousekeeping},
	{put, `key: "M/registry/a" value: "x" lease: 4`, notHousekeeping},
	{put, `key: "/other/etcdbench-fedcba9876543210/1" lease: 4`, notHousekeeping},

	{remove, `key: "P/" range_end: "P/z\000"`, admitted},
	{remove, `key: "P/" range_end: "\000"`, outsidePrefix},
	{remove, `key: "M/" range_end: "M0"`, outsidePrefix},
	{txn, `success {request_delete_range {key: "/registry/pods/ours/" range_end: "/registry/pods/ours0"}}`, admitted},
	{txn, `success {request_delete_range {key: "/registry/pods/" range_end: "/registry/pods0"}}`, outsidePrefix},
	{txn, ifAbsent + thenPut, notHousekeeping},
}

func TestLists(t *testing.T) {
	for _, maintenance := range []bool{false, true} {
		g := &Gate{Prefix: prefix, Maintenance: maintenance, Namespaces: []string{"/registry/pods/ours/"}}
		check := func(samples []sample, list func(proto.Message) error) {
			for _, s := range samples {
				if maintenance && s.want == needsMaintenance {
					s.want = admitted
				}
				var got reason
				if refusal, is := errors.AsType[*Refusal](list(s.request(t))); is {
					got = reason(refusal.why)
				}
				if got != s.want {
					t.Errorf("%T {%s}, maintenance %t: got %q, want %q", s.kind, s.text, maintenance, got, s.want)
				}
			}
		}
		check(ofWorkloads, g.CheckWorkload)
		check(ofHousekeeping, g.CheckHousekeeping)
	}
}

func TestWithNoPrefixNoKeyCanBeChanged(t *testing.T) {
	var g Gate
	if g.CheckGuardedPut("a") == nil || g.CheckHousekeeping(&pb.DeleteRangeRequest{Key: []byte("a")}) == nil {
		t.Error("a write is admitted")
	}
}

func TestRefusedHousekeepingIsNeverSent(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var arrived atomic.Int64
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		arrived.Add(1)
		return stream.SendMsg(new(pb.StatusResponse))
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{listener.Addr().String()}, Logger: zap.NewNop(), DialOptions: Housekeeping(prefix, false),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	maintenance := pb.NewMaintenanceClient(client.ActiveConnection())
	_, deleting := client.Delete(t.Context(), "/registry/", clientv3.WithPrefix())
	_, saving := maintenance.Snapshot(t.Context(), new(pb.SnapshotRequest))
	for _, err := range []error{deleting, saving} {
		if _, refused := errors.AsType[*Refusal](err); !refused {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	if _, err := maintenance.Status(t.Context(), new(pb.StatusRequest)); err != nil || arrived.Load() != 1 {
		t.Errorf("the status gave %v, and %d requests arrived", err, arrived.Load())
	}
}
