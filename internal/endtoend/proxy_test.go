package endtoend

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

// An interceptor stands between the clients and the members. One serves all the proxies
// of a run.
type interceptor interface {
	// call answers a request, usually with the help of its forward.
	call(ctx context.Context, c *call) (proto.Message, error)
	// watch gives the messages to send for one of the member's. An error cuts the stream.
	watch(w *watch, message *pb.WatchResponse) ([]*pb.WatchResponse, error)
}

type call struct {
	request proto.Message
	method  string
	reply   protoreflect.MessageType
	member  *grpc.ClientConn
}

func (c *call) forward(ctx context.Context) (proto.Message, error) {
	reply := c.reply.New().Interface()
	return reply, c.member.Invoke(ctx, c.method, c.request, reply)
}

// A watch is a stream, which holds one watch.
type watch struct {
	request atomic.Pointer[pb.WatchCreateRequest]
	// last is the member's previous message with events.
	last *pb.WatchResponse
	// then, if set, takes over the stream's further messages.
	then func(*pb.WatchResponse) []*pb.WatchResponse
}

// startProxy returns the endpoint of a proxy of a member's gRPC API.
func startProxy(t *testing.T, endpoint string, m interceptor) string {
	t.Helper()
	member, err := grpc.NewClient(strings.TrimPrefix(endpoint, "http://"), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	testutil.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		// A member that has just come back should not wait out gRPC's backoff.
		member.ResetConnectBackoff()
		if method == pb.Watch_Watch_FullMethodName {
			return relayWatch(stream, member, m)
		}
		return relayCall(stream, method, member, m)
	}))
	// A client that follows health sends nothing until it has an answer.
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = member.Close()
	})
	return "http://" + listener.Addr().String()
}

// passingOn hands the member those of a client's headers that change its answer.
func passingOn(ctx context.Context) context.Context {
	headers, _ := metadata.FromIncomingContext(ctx)
	return metadata.NewOutgoingContext(ctx, metadata.MD{"hasleader": headers["hasleader"], "token": headers["token"]})
}

func relayCall(stream grpc.ServerStream, method string, member *grpc.ClientConn, m interceptor) error {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
	if err != nil {
		return err
	}
	descriptor := found.(protoreflect.MethodDescriptor)
	in, inErr := protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName())
	out, outErr := protoregistry.GlobalTypes.FindMessageByName(descriptor.Output().FullName())
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	c := &call{request: in.New().Interface(), method: method, reply: out, member: member}
	if err := stream.RecvMsg(c.request); err != nil {
		return err
	}
	reply, err := m.call(passingOn(stream.Context()), c)
	if err != nil {
		return err
	}
	return stream.SendMsg(reply)
}

func relayWatch(client grpc.ServerStream, member *grpc.ClientConn, m interceptor) error {
	upstream, err := pb.NewWatchClient(member).Watch(passingOn(client.Context()))
	if err != nil {
		return err
	}
	w := new(watch)
	go func() {
		for request := new(pb.WatchRequest); client.RecvMsg(request) == nil; request = new(pb.WatchRequest) {
			w.request.CompareAndSwap(nil, request.GetCreateRequest())
			if upstream.Send(request) != nil {
				return
			}
		}
	}()
	for {
		message, err := upstream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		truth := proto.CloneOf(message)
		var messages []*pb.WatchResponse
		if w.then != nil {
			messages = w.then(message)
		} else if messages, err = m.watch(w, message); err != nil {
			return err
		}
		for _, message := range messages {
			if err := client.SendMsg(message); err != nil {
				return err
			}
		}
		if len(truth.Events) > 0 {
			w.last = truth
		}
	}
}
