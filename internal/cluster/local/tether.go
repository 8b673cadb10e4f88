package local

import (
	"os/exec"
	"strconv"
	"syscall"
)

// tether kills a process group, even a paused one, when cut is called or when
// this process ends. It stands in where the kernel will not do that: on macOS,
// and for the children of a wrapper script.
//
// A shell waits for the end of a pipe whose other side only this process holds.
func tether(group int) (cut func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r line; kill -s KILL -- "-$1"`, "etcdbench-watchdog", strconv.Itoa(group))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = pipe.Close()
		_ = cmd.Wait() // The shell fails if the group was empty already.
	}, nil
}
