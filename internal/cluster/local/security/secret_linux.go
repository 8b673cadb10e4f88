package security

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A secret has a path at which this user's processes can read it until forget is
// called. It is a file in this process's memory, so it reaches no directory and ends
// with the process, even under SIGKILL.
type secret struct {
	path string
	file *os.File
}

func keepSecret(content []byte) (*secret, error) {
	// A /proc of another PID namespace knows this process by another number.
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("etcdbench-tls", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "secret")
	if _, err := file.Write(content); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &secret{fmt.Sprintf("/proc/%s/fd/%d", self, fd), file}, nil
}

// replace changes the content in one step, so that no reader sees a part of it.
func (s *secret) replace(content []byte) error {
	next, err := keepSecret(content)
	if err != nil {
		return err
	}
	err = unix.Dup3(int(next.file.Fd()), int(s.file.Fd()), unix.O_CLOEXEC)
	return errors.Join(os.NewSyscallError("dup3", err), next.forget())
}

func (s *secret) forget() error { return s.file.Close() }
