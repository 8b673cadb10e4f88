package local

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// keepSecret gives a path at which this user's processes can read the content until
// forget is called. It is a file in this process's memory, so it reaches no folder
// and ends with the process, even under SIGKILL.
func keepSecret(content []byte) (path string, forget func() error, err error) {
	// A /proc of another PID namespace knows this process by another number.
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return "", nil, err
	}
	fd, err := unix.MemfdCreate("etcdbench-tls", unix.MFD_CLOEXEC)
	if err != nil {
		return "", nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "secret")
	if _, err := file.Write(content); err != nil {
		return "", nil, errors.Join(err, file.Close())
	}
	return fmt.Sprintf("/proc/%s/fd/%d", self, fd), file.Close, nil
}
