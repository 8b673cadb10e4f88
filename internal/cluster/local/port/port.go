// Package port reserves TCP ports on the loopback address.
//
// A port stays a member's own while the member is down. Another run would otherwise be
// given it, and this run's clients would write to that run's etcd. The claim on a port
// is an open socket, so it ends with this process, and a child can still listen there.
package port

import (
	"io"
	"net/netip"
)

// Set is the ports that one owner has reserved. The zero value has none.
type Set []io.Closer

// Reserve adds a port to the set, and gives its address.
func (s *Set) Reserve() (netip.AddrPort, error) {
	number, claim, err := reserve()
	if err != nil {
		return netip.AddrPort{}, err
	}
	*s = append(*s, claim)
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(number)), nil
}

// Release gives up all the ports.
func (s Set) Release() {
	for _, claim := range s {
		_ = claim.Close() // Nothing was written to it.
	}
}

var loopback = [4]byte{127, 0, 0, 1}
