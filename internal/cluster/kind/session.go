package kind

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"
)

// A session is a program in a node, whose input and output are open.
type session struct {
	io.Reader
	io.WriteCloser
	cmd    *exec.Cmd
	output *os.File
	// complaints may be read once ended is closed.
	complaints bytes.Buffer
	ended      chan struct{}
}

func (e Engine) attach(node string, command ...string) (*session, error) {
	s := &session{cmd: e.command(context.Background(), append([]string{"exec", "-i", node}, command...)...), ended: make(chan struct{})}
	// Wait would close a pipe of StdoutPipe's before all of it has been read.
	output, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childsEnd.Close() }()
	s.Reader, s.output, s.cmd.Stdout, s.cmd.Stderr = output, output, childsEnd, &s.complaints
	if s.WriteCloser, err = s.cmd.StdinPipe(); err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	go func() {
		_ = s.cmd.Wait() // Whoever reads finds out.
		close(s.ended)
	}()
	return s, nil
}

// sessionPatience is how long a program gets to end, once its input or output has.
const sessionPatience = 10 * time.Second

func (s *session) whyEnded() string {
	select {
	case <-s.ended:
		return cmp.Or(gist(s.complaints.String()), s.cmd.ProcessState.String())
	case <-time.After(sessionPatience):
		return "its output has ended"
	}
}

// Close ends the program's input, and waits for it to end.
func (s *session) Close() error {
	_ = s.WriteCloser.Close() // It may have ended already.
	defer func() { _ = s.output.Close() }()
	select {
	case <-s.ended:
		return nil
	case <-time.After(sessionPatience):
		_ = s.cmd.Process.Kill()
		<-s.ended
		return errors.New("a program of the run's in a node has not ended")
	}
}
