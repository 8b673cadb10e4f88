package port

import (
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
	if number, err = bindLoopback(fd); err != nil {
		_ = unix.Close(fd)
		return 0, nil, err
	}
	return number, os.NewFile(uintptr(fd), "reserved port"), nil
}

func bindLoopback(fd int) (int, error) {
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}); err != nil {
		return 0, os.NewSyscallError("bind", err)
	}
	// Set before the bind, this would let Linux pick a port that is reserved.
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return 0, os.NewSyscallError("setsockopt", err)
	}
	name, err := unix.Getsockname(fd)
	if err != nil {
		return 0, os.NewSyscallError("getsockname", err)
	}
	return name.(*unix.SockaddrInet4).Port, nil
}
