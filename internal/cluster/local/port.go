package local

import (
	"io"
	"net/netip"
)

// port is a TCP port on the loopback address that stays a member's own while the
// member is down. Another run would otherwise be given it, and this run's clients
// would write to that run's etcd.
type port struct {
	number int
	claim  io.Closer
}

func (p *port) address() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(p.number))
}

// release does nothing to a nil port.
func (p *port) release() {
	if p != nil {
		_ = p.claim.Close() // Nothing was written to it.
	}
}
