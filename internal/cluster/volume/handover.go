package volume

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// This file puts a process on a volume that another serves, and did not start.

// handOverLimit keeps a process that is stopped halfway from holding the other up for ever.
const handOverLimit = 30 * time.Second

// Join puts the calling thread on the volume whose Receive has the other end of conn. The
// thread must stay locked, and should go on to exec: only then does the process have the filter.
func Join(conn *net.UnixConn) error {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(handOverLimit))
	level := make([]byte, 1)
	if _, err := conn.Read(level); err != nil {
		return err
	}
	l, err := listen(traps(level[0]))
	if err != nil {
		return err
	}
	defer l.close()
	_, _, err = conn.WriteMsgUnix(level, syscall.UnixRights(l.fd), nil)
	return err
}

// Receive is Attach, for the process that calls Join.
func (v *Volume) Receive(conn *net.UnixConn) (*Attachment, error) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(handOverLimit))
	level, rights := []byte{byte(v.traps)}, make([]byte, syscall.CmsgSpace(4))
	if _, err := conn.Write(level); err != nil {
		return nil, err
	}
	_, length, _, _, err := conn.ReadMsgUnix(level, rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:length])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("the process sent no filter"), err)
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	l, err := newListener(fds[0])
	if err != nil {
		return nil, err
	}
	return v.attach(l), nil
}

// DetachAtEnd waits for the end of a process that was received, and calls Detach.
func (a *Attachment) DetachAtEnd() {
	<-a.hungUp
	a.Detach()
}
