// Package nodeshell runs commands in a kind node, through one bash that lasts the whole run. The
// commands are the functions of node.sh, and any program that the node has.
//
// It answers in a millisecond or two, where each exec of the engine's takes a hundred. It also
// makes faults safe: the shell that has claimed a node undoes all that is in force when its input
// ends, which it does even if this process is killed.
package nodeshell

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
	"github.com/etcdbench/etcdbench/internal/words"
)

//go:embed node.sh
var nodeScript string

// Home is the directory in a node for what a run brings along. Programs cannot be started
// from its /run or /tmp.
const Home = "/var/lib/etcdbench"

// Manifest is that of etcd's static pod.
const Manifest = "/etc/kubernetes/manifests/etcd.yaml"

// A Shell is node.sh at work in a node. It is safe for concurrent use.
type Shell struct {
	session *engine.Session
	marker  string

	mu     sync.Mutex
	output *bufio.Reader
}

// Open starts a shell in a node.
func Open(e engine.Engine, node string) (*Shell, error) {
	marker := rand.Text()
	s, err := e.Attach(node, "bash", "-c", nodeScript, "etcdbench", marker, Home, Manifest)
	if err != nil {
		return nil, err
	}
	return &Shell{session: s, marker: marker, output: bufio.NewReader(s)}, nil
}

// ErrUnreachable is in the error of a command that got no answer, and never will.
var ErrUnreachable = errors.New("the node is out of reach")

// Run gives a command's output. Commands take turns, and one that ctx has given up on
// still runs.
func (s *Shell) Run(ctx context.Context, command ...string) (string, error) {
	var output string
	done := make(chan error, 1)
	go func() {
		var err error
		output, err = s.exchange(command)
		done <- err
	}()
	select {
	case err := <-done:
		return output, err
	case <-ctx.Done():
		return "", fmt.Errorf("the node did not answer %q in time: %w", command[0], context.Cause(ctx))
	}
}

// RunToEnd is Run for a command whose outcome must be known, even after an interrupt.
func (s *Shell) RunToEnd(command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), engine.Timeout)
	defer cancel()
	return s.Run(ctx, command...)
}

// Close ends the shell, which undoes all that it has in force.
func (s *Shell) Close() error { return s.session.Close() }

func (s *Shell) exchange(command []string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var quoted []string
	for _, word := range command {
		quoted = append(quoted, words.ShellQuote(word))
	}
	// If the shell has gone, the read says so.
	_, _ = fmt.Fprintln(s.session, strings.Join(quoted, " "))
	var output strings.Builder
	for {
		line, err := s.output.ReadString('\n')
		if err != nil {
			return "", fmt.Errorf("%w: %s", ErrUnreachable, s.session.WhyEnded())
		}
		status, last := strings.CutPrefix(line, s.marker+" ")
		if !last {
			output.WriteString(line)
			continue
		}
		text := strings.TrimSpace(output.String())
		switch status = strings.TrimSpace(status); {
		case status == "0":
			return text, nil
		case text == "":
			return "", fmt.Errorf("%s ended with the status %s", command[0], status)
		}
		return "", errors.New(engine.ErrorLine(text))
	}
}
