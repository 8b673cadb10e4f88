package local

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// reservePort picks a port below 49152, where macOS hands out none by itself, so
// only another run would take it. Runs keep out of each other's way by holding
// the UDP port of the same number. They cannot hold the TCP port, since macOS
// would not let etcd bind it too.
func reservePort() (p *port, err error) {
	const first, count, tries = 20000, 20000, 100
	for range tries {
		if p, err = claimPort(first + rand.IntN(count)); err == nil {
			break
		}
	}
	return p, err
}

func claimPort(number int) (*port, error) {
	address := "127.0.0.1:" + strconv.Itoa(number)
	claim, err := net.ListenPacket("udp4", address)
	if err != nil {
		return nil, err
	}
	p := &port{number: number, claim: claim}
	listener, err := net.Listen("tcp4", address)
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}
