package etcdclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"unsafe"

	etcdcredentials "go.etcd.io/etcd/client/v3/credentials"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// withSockets has a client's connections use a socket. Only the handshake can put one in: from
// a dialer, it would keep gRPC from setting TCP_USER_TIMEOUT. TLS is chosen as clientv3 does.
func withSockets(endpoint string, config *tls.Config) grpc.DialOption {
	switch {
	case strings.HasPrefix(endpoint, "https://"):
		return grpc.WithTransportCredentials(overSocket{etcdcredentials.NewTransportCredential(config)})
	case strings.HasPrefix(endpoint, "http://"):
		return grpc.WithTransportCredentials(overSocket{insecure.NewCredentials()})
	}
	return grpc.EmptyDialOption{}
}

type overSocket struct {
	credentials.TransportCredentials
}

func (o overSocket) Clone() credentials.TransportCredentials {
	return overSocket{o.TransportCredentials.Clone()}
}

func (o overSocket) ClientHandshake(
	ctx context.Context, authority string, conn net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	if tcp, isTCP := conn.(*net.TCPConn); isTCP {
		raw, err := tcp.SyscallConn()
		if err != nil {
			return nil, nil, err
		}
		conn = &socket{conn, raw}
	}
	return o.TransportCredentials.ClientHandshake(ctx, authority, conn)
}

// A socket reads and writes as its connection would, but does not announce the system calls to
// Go's scheduler, since they never block. An announced one wakes the scheduler's monitor thread
// after every idle moment, which then polls every 20µs, and hands the caller's work to other threads.
type socket struct {
	net.Conn
	raw syscall.RawConn
}

func (s *socket) Read(b []byte) (n int, err error) {
	if len(b) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = s.raw.Read(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_READ, fd, b)
		return errno != syscall.EAGAIN
	})
	if err = s.failure("read", err, errno); err == nil && n == 0 {
		return 0, io.EOF
	}
	return n, err
}

func (s *socket) Write(b []byte) (written int, err error) {
	var errno syscall.Errno
	err = s.raw.Write(func(fd uintptr) bool {
		for errno = 0; errno == 0 && written < len(b); {
			var n int
			n, errno = transfer(syscall.SYS_WRITE, fd, b[written:])
			written += n
		}
		return errno != syscall.EAGAIN
	})
	return written, s.failure("write", err, errno)
}

func transfer(call, fd uintptr, b []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
		if errno == 0 {
			return int(n), 0
		} else if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// failure words an error of the wait, or else of the call, as package net does.
func (s *socket) failure(op string, waiting error, errno syscall.Errno) error {
	cause := errors.Unwrap(waiting)
	if waiting == nil {
		if errno == 0 {
			return nil
		}
		cause = os.NewSyscallError(op, errno)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: cmp.Or(cause, waiting)}
}
