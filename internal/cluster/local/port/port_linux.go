package port

import (
	"cmp"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// reserve binds a socket and never listens on it. Linux then hands the port
// to nobody who asks for a free one, and refuses connections to it. etcd can
// still listen there, since both sockets have SO_REUSEADDR.
func reserve() (number int, claim io.Closer, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, os.NewSyscallError("socket", err)
	}
	claim = os.NewFile(uintptr(fd), "reserved port")
	bindErr := os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}))
	// Set before the bind, this would let Linux pick a port that is reserved.
	reuseErr := os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	name, err := unix.Getsockname(fd)
	if err = cmp.Or(bindErr, reuseErr, os.NewSyscallError("getsockname", err)); err != nil {
		return 0, nil, errors.Join(err, claim.Close())
	}
	return name.(*unix.SockaddrInet4).Port, claim, nil
}
