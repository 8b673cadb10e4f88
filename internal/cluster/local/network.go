package local

import (
	"errors"
	"net"
	"strconv"

	"github.com/etcdbench/etcdbench/internal/cluster/local/port"
	"github.com/etcdbench/etcdbench/internal/cluster/local/proxy"
	"github.com/etcdbench/etcdbench/internal/control"
)

// proxiedHost is the host in the peer URLs of members whose traffic is proxied. Go
// ignores HTTP_PROXY for loopback addresses and for "localhost", but only in lower
// case. Any other name would have to be in the hosts file.
const proxiedHost = "LOCALHOST"

// network is the proxies that the planned faults need. The zero value has none.
type network struct {
	proxies *proxy.Network
	ports   port.Set
	// advertised holds the host and port that stand for each member among its peers,
	// and routes those at which an API server reaches a member.
	advertised map[string]string
	routes     map[route]string
}

type route struct{ beside, member string }

// start may leave something to release even if it fails.
func (n *network) start(members []*member, needs control.Capabilities, allEndpoints bool) (err error) {
	if needs.HasAny(control.CanCutPeerLinks | control.CanCutClientLinks) {
		n.proxies = proxy.New()
	}
	if needs.Has(control.CanCutPeerLinks) {
		err = n.proxyPeers(members)
	}
	if needs.Has(control.CanCutClientLinks) && err == nil {
		err = n.proxyClients(members, allEndpoints)
	}
	return err
}

// proxyPeers gives each member an HTTP proxy of its own, which so knows who calls.
// Members advertise ports on which nothing listens: one that went around its proxy
// would reach no peer, where it would otherwise slip through a partition.
func (n *network) proxyPeers(members []*member) error {
	n.advertised = map[string]string{}
	peers := map[string]proxy.Destination{}
	for _, m := range members {
		unused, err := n.ports.Reserve()
		if err != nil {
			return err
		}
		n.advertised[m.Name] = net.JoinHostPort(proxiedHost, strconv.Itoa(int(unused.Port())))
		peers[n.advertised[m.Name]] = proxy.Destination{Member: m.Name, Address: m.peer}
	}
	for _, m := range members {
		listener, err := n.listen()
		if err != nil {
			return err
		}
		n.proxies.ServePeers(listener, m.Name, peers)
		url := "http://" + listener.Addr().String()
		m.Env = append(m.Env, "HTTP_PROXY="+url, "HTTPS_PROXY="+url)
	}
	return nil
}

func (n *network) proxyClients(members []*member, allEndpoints bool) error {
	n.routes = map[route]string{}
	for _, beside := range members {
		for _, m := range members {
			// API servers know only the members that the cluster begins with.
			if m != beside && !allEndpoints || !m.votes() || !beside.votes() {
				continue
			}
			listener, err := n.listen()
			if err != nil {
				return err
			}
			n.proxies.ServeClients(listener, beside.Name, proxy.Destination{Member: m.Name, Address: m.client})
			n.routes[route{beside.Name, m.Name}] = listener.Addr().String()
		}
	}
	return nil
}

// listen reserves its port, since port 0 could give it that of a member that is down.
func (n *network) listen() (*net.TCPListener, error) {
	address, err := n.ports.Reserve()
	if err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(address))
}

func (n *network) release() {
	if n.proxies != nil {
		n.proxies.Close()
	}
	n.ports.Release()
}

// ApplyLinkRule implements control.Links.
func (c *Cluster) ApplyLinkRule(links []control.Link, how control.LinkRule) (control.ActiveLinkRule, error) {
	for _, link := range links {
		ofClients := link.From.APIServer || link.To.APIServer
		if ofClients && c.network.routes == nil || !ofClients && c.network.advertised == nil {
			return nil, errors.New("the cluster was started without proxies on these links")
		}
	}
	if len(links) == 0 {
		return nil, errors.New("there is no such link")
	}
	return c.network.proxies.ApplyLinkRule(links, how), nil
}
