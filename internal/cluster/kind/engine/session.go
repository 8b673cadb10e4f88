package engine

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

// A Session is a program in a node, whose input and output are open.
type Session struct {
	io.Reader
	io.WriteCloser
	cmd    *exec.Cmd
	output *os.File
	// stderr may be read once ended is closed.
	stderr bytes.Buffer
	ended  chan struct{}
}

// Attach starts a command in a node.
func (e Engine) Attach(node string, command ...string) (*Session, error) {
	args := append([]string{"exec", "-i", node}, command...)
	s := &Session{cmd: e.command(context.Background(), args...), ended: make(chan struct{})}
	// Wait would close a pipe of StdoutPipe's before all of it has been read.
	output, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childsEnd.Close() }()
	s.Reader, s.output = output, output
	s.cmd.Stdout, s.cmd.Stderr = childsEnd, &s.stderr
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

// exitTimeout is how long a program gets to end, once its input or output has.
const exitTimeout = 10 * time.Second

// WhyEnded explains why the output has ended.
func (s *Session) WhyEnded() string {
	select {
	case <-s.ended:
		return cmp.Or(ErrorLine(s.stderr.String()), s.cmd.ProcessState.String())
	case <-time.After(exitTimeout):
		return "its output has ended"
	}
}

// Close ends the program's input, and waits for it to end.
func (s *Session) Close() error {
	_ = s.WriteCloser.Close() // It may have ended already.
	defer func() { _ = s.output.Close() }()
	select {
	case <-s.ended:
		return nil
	case <-time.After(exitTimeout):
		_ = s.cmd.Process.Kill()
		<-s.ended
		return errors.New("a program of the run's in a node has not ended")
	}
}
