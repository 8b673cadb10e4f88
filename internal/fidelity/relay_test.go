package fidelity

import (
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func dial(t *testing.T, endpoint string) *grpc.ClientConn {
	t.Helper()
	member, err := grpc.NewClient(strings.TrimPrefix(endpoint, "http://"), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	testutil.Must(t, err)
	t.Cleanup(func() { _ = member.Close() })
	return member
}

// startRelay returns an endpoint that passes every call on to a member unchanged, and
// shows it to the tap.
func startRelay(t *testing.T, member *grpc.ClientConn, to *tap) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	server := grpc.NewServer(
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.UnknownServiceHandler(func(_ any, client grpc.ServerStream) error { return relay(client, member, to) }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

// relay treats every method as a stream in both directions, which on the wire it is.
func relay(client grpc.ServerStream, member *grpc.ClientConn, to *tap) error {
	method, _ := grpc.MethodFromServerStream(client)
	in, out, err := messagesOf(method)
	if err != nil {
		return err
	}
	headers, _ := metadata.FromIncomingContext(client.Context())
	ctx := metadata.NewOutgoingContext(client.Context(), metadata.MD{"hasleader": headers["hasleader"]})
	upstream, err := member.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	c := &call{tap: to, needsLeader: len(headers["hasleader"]) > 0}
	defer c.end()
	go func() {
		defer func() { _ = upstream.CloseSend() }()
		for request := in.New().Interface(); client.RecvMsg(request) == nil; request = in.New().Interface() {
			if c.request(request); upstream.SendMsg(request) != nil {
				return
			}
		}
	}()
	for {
		reply := out.New().Interface()
		if err := upstream.RecvMsg(reply); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.reply(reply)
		if err := client.SendMsg(reply); err != nil {
			return err
		}
	}
}

func messagesOf(method string) (in, out protoreflect.MessageType, err error) {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
	if err != nil {
		return nil, nil, err
	}
	descriptor := found.(protoreflect.MethodDescriptor)
	in, inErr := protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName())
	out, outErr := protoregistry.GlobalTypes.FindMessageByName(descriptor.Output().FullName())
	return in, out, errors.Join(inErr, outErr)
}
