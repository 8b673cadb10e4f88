package etcdclient

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/credentials/insecure"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func socketPair(t *testing.T) (ours net.Conn, theirs *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testutil.Must(t, err)
	defer func() { _ = listener.Close() }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	testutil.Must(t, err)
	theirs, err = listener.AcceptTCP()
	testutil.Must(t, err)
	t.Cleanup(func() { _, _ = conn.Close(), theirs.Close() })
	ours, _, err = overSocket{insecure.NewCredentials()}.ClientHandshake(t.Context(), "", conn)
	testutil.Must(t, err)
	if _, is := ours.(*socket); !is {
		t.Fatalf("the handshake gave a %T", ours)
	}
	return ours, theirs
}

func TestASocketCarriesMoreThanTheKernelBuffers(t *testing.T) {
	ours, theirs := socketPair(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = io.CopyN(theirs, theirs, int64(len(sent)))
		_ = theirs.Close()
	}()
	written := make(chan int)
	go func() {
		n, _ := ours.Write(sent)
		written <- n
	}()
	got, err := io.ReadAll(ours)
	if n := <-written; err != nil || n != len(sent) || !bytes.Equal(got, sent) {
		t.Errorf("%d bytes were written and %d came back, with %v", n, len(got), err)
	}
}

func TestASocketFailsAsItsConnectionWould(t *testing.T) {
	ours, theirs := socketPair(t)
	b := make([]byte, 1)
	testutil.Must(t, ours.SetReadDeadline(time.Now()))
	if _, err := ours.Read(b); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("after the deadline: %v", err)
	}
	testutil.Must(t, errors.Join(ours.SetReadDeadline(time.Time{}), theirs.SetLinger(0), theirs.Close()))
	want := fmt.Sprintf("read tcp %v->%v: read: connection reset by peer", ours.LocalAddr(), ours.RemoteAddr())
	if _, err := ours.Read(b); err == nil || err.Error() != want {
		t.Errorf("a read after a reset: %v", err)
	}
	if _, err := ours.Write(b); err == nil || !strings.HasSuffix(err.Error(), ": write: broken pipe") {
		t.Errorf("a write after a reset: %v", err)
	}
	testutil.Must(t, ours.Close())
	if _, err := ours.Read(b); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
