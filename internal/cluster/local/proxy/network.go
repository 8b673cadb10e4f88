// Package proxy carries the traffic of a local cluster, so that faults can cut and
// slow it without root. It passes bytes on as they are, and never ends TLS.
//
// A connection is two flows, one each way. All flows from one node to another share
// a wire, whichever node dialled, and a link rule is put on wires. On a wire without
// rules, bytes go straight from one socket to the other.
package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
)

// Network is the proxies of one cluster. Its methods are safe for concurrent use.
type Network struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	wires map[control.Link]*wire
}

// Destination is a member, and the address at which it really listens.
type Destination struct {
	Member  string
	Address netip.AddrPort
}

// New returns a network without proxies.
func New() *Network {
	ctx, cancel := context.WithCancel(context.Background())
	return &Network{ctx: ctx, cancel: cancel, wires: map[control.Link]*wire{}}
}

// Close ends every listener and connection, and waits for that.
func (n *Network) Close() {
	n.cancel()
	n.running.Wait()
}

// ServeClients takes over a listener, and passes its connections on as those of the
// API server beside a member.
func (n *Network) ServeClients(l *net.TCPListener, beside string, to Destination) {
	n.serve(l, control.Node{Member: beside, APIServer: true}, func(*net.TCPConn) (opening, error) { return opening{to: to}, nil })
}

// ServePeers takes over a listener, and makes it the HTTP proxy of one member. It
// connects only to the peers, which are keyed by the host and port of their URLs.
func (n *Network) ServePeers(l *net.TCPListener, member string, peers map[string]Destination) {
	n.serve(l, control.Node{Member: member}, func(caller *net.TCPConn) (opening, error) { return readOpening(caller, peers) })
}

func (n *Network) serve(l *net.TCPListener, from control.Node, open func(*net.TCPConn) (opening, error)) {
	n.running.Go(func() {
		<-n.ctx.Done()
		_ = l.Close() // It has nothing to flush.
	})
	n.running.Go(func() {
		for {
			caller, err := l.AcceptTCP()
			switch {
			case err == nil:
				n.running.Go(func() { n.carry(caller, from, open) })
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(10 * time.Millisecond) // Such as for want of file descriptors.
			}
		}
	})
}

func (n *Network) wire(link control.Link) *wire {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wires[link] == nil {
		n.wires[link] = newWire()
	}
	return n.wires[link]
}
