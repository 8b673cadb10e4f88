package port

import (
	"net"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestReservedPortsGoToNobodyElse(t *testing.T) {
	// With this many of each, chance alone would make several of them meet.
	const reserved, others = 100, 3000
	taken := map[string]bool{}
	var address string
	var ports Set
	defer func() { ports.Release() }()
	for range reserved {
		p, err := ports.Reserve()
		testutil.Must(t, err)
		address = p.String()
		if taken[address] {
			t.Fatalf("%s was reserved twice", address)
		}
		taken[address] = true
		// A member comes and goes.
		listener, err := net.Listen("tcp", address)
		testutil.Must(t, err)
		testutil.Must(t, listener.Close())
	}
	for range others {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testutil.Must(t, err)
		testutil.Must(t, listener.Close())
		if taken[listener.Addr().String()] {
			t.Fatalf("%s was handed out as free", listener.Addr())
		}
	}
	if conn, err := net.Dial("tcp", address); err == nil {
		_ = conn.Close()
		t.Error("the port of a member that is down accepts connections")
	}
}
