package kind

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/etcdbench/etcdbench/internal/words"
)

//go:embed node.sh
var nodeScript string

// home is the folder in a node for what a run brings along. Programs cannot be started
// from its /run or /tmp.
const home = "/var/lib/etcdbench"

// manifest is that of etcd's static pod.
const manifest = "/etc/kubernetes/manifests/etcd.yaml"

// A shell is node.sh at work in a node. It answers in a millisecond or two, where each
// exec of the engine's takes a hundred, and it ends when this process does.
type shell struct {
	*session
	marker string

	mu     sync.Mutex
	output *bufio.Reader
}

func (e Engine) openShell(node string) (*shell, error) {
	marker := rand.Text()
	s, err := e.attach(node, "bash", "-c", nodeScript, "etcdbench", marker, home, manifest)
	if err != nil {
		return nil, err
	}
	return &shell{session: s, marker: marker, output: bufio.NewReader(s)}, nil
}

// errOutOfReach is in the error of a command that got no answer, and never will.
var errOutOfReach = errors.New("the node is out of reach")

// run gives a command's output. Commands take turns, and one that ctx has given up on
// still runs.
func (s *shell) run(ctx context.Context, command ...string) (string, error) {
	type answer struct {
		output string
		err    error
	}
	answers := make(chan answer, 1)
	go func() {
		output, err := s.exchange(command)
		answers <- answer{output, err}
	}()
	select {
	case a := <-answers:
		return a.output, a.err
	case <-ctx.Done():
		return "", fmt.Errorf("the node did not answer %q in time: %w", command[0], context.Cause(ctx))
	}
}

// insist is run for a command whose outcome must be known, even after an interrupt.
func (s *shell) insist(command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), engineLimit)
	defer cancel()
	return s.run(ctx, command...)
}

func (s *shell) exchange(command []string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var quoted []string
	for _, word := range command {
		quoted = append(quoted, words.ShellQuote(word))
	}
	// If the shell has gone, the read says so.
	_, _ = fmt.Fprintln(s, strings.Join(quoted, " "))
	var output strings.Builder
	for {
		line, err := s.output.ReadString('\n')
		if err != nil {
			return "", fmt.Errorf("%w: %s", errOutOfReach, s.whyEnded())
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
		return "", errors.New(gist(text))
	}
}
