package port

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// reserve picks a port below 49152, where macOS hands out none by itself, so
// only another run would take it. Runs keep out of each other's way by holding
// the UDP port of the same number. They cannot hold the TCP port, since macOS
// would not let etcd bind it too.
func reserve() (number int, claim io.Closer, err error) {
	const first, count, tries = 20000, 20000, 100
	for range tries {
		number = first + rand.IntN(count)
		if claim, err = claimPort(number); err == nil {
			break
		}
	}
	return number, claim, err
}

func claimPort(number int) (io.Closer, error) {
	address := "127.0.0.1:" + strconv.Itoa(number)
	claim, err := net.ListenPacket("udp4", address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", address)
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		_ = claim.Close()
		return nil, err
	}
	return claim, nil
}
