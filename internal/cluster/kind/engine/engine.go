// Package engine drives Docker or Podman through its command, as kind itself does. It finds the
// engine, lists the containers of a kind cluster, and runs programs in them.
//
// Output suits one question, and costs about 100ms. Attach keeps a program running in a node with
// its input and output open, for what is asked often or must outlast the run. No command is in
// the terminal's process group, since after a Ctrl-C the run still needs the engine to clean up.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/etcdbench/etcdbench/internal/words"
)

// Engine is the command of a container engine.
type Engine string

// The engines that kind supports.
const (
	Docker Engine = "docker"
	Podman Engine = "podman"
)

// engineVariable picks the engine, as it does for the kind command.
const engineVariable = "KIND_EXPERIMENTAL_PROVIDER"

// Timeout bounds a question to the engine.
const Timeout = 30 * time.Second

// Find gives the engine that the kind command would use, if it answers.
func Find(ctx context.Context) (Engine, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("no answer within %v", Timeout))
	defer cancel()
	candidates := []Engine{Docker, Podman}
	if chosen := Engine(os.Getenv(engineVariable)); slices.Contains(candidates, chosen) {
		candidates = []Engine{chosen}
	} else if chosen != "" {
		return "", fmt.Errorf("%s is %q; set it to docker or podman, or unset it", engineVariable, chosen)
	}
	for _, e := range candidates {
		// Podman may be installed under Docker's name too.
		if version, _ := e.Output(ctx, "-v"); !strings.HasPrefix(strings.ToLower(version), string(e)+" version") {
			continue
		}
		if _, err := e.Output(ctx, "ps", "-q"); err != nil {
			return "", fmt.Errorf("%s is installed, but does not answer: %w\n%s", e, err, e.remedy(err))
		}
		return e, nil
	}
	missing := "neither docker nor podman is"
	if len(candidates) == 1 {
		missing = fmt.Sprintf("%s, which %s names, is not", candidates[0], engineVariable)
	}
	return "", fmt.Errorf("kind needs a container engine, and %s on the PATH; install Docker or Podman\n"+
		"without one, --kube-apiserver PATH puts real API servers on a local cluster", missing)
}

func (e Engine) remedy(err error) string {
	switch {
	case strings.Contains(err.Error(), "permission denied"):
		return "run as a user who may use it, such as one in the group docker"
	case e == Podman:
		return "on macOS, start it with podman machine start; podman info must then work"
	}
	return "start Docker Desktop, or the service with systemctl start docker; to use Podman instead, set " + engineVariable + "=podman"
}

// Provider gives kind's library for the engine.
func (e Engine) Provider(logger log.Logger) *kindcluster.Provider {
	option := kindcluster.ProviderWithDocker()
	if e == Podman {
		option = kindcluster.ProviderWithPodman()
	}
	return kindcluster.NewProvider(option, kindcluster.ProviderWithLogger(logger))
}

// command gives one that a Ctrl-C at the terminal does not reach, since the run needs
// the engine to wind up.
func (e Engine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(e), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	return cmd
}

// Output runs a command of the engine's. Its error is the ErrorLine of what that printed.
func (e Engine) Output(ctx context.Context, args ...string) (string, error) {
	return outputOf(ctx, e.command(ctx, args...))
}

// Install copies a program to a path in a node.
func (e Engine) Install(ctx context.Context, node string, program io.Reader, path string) error {
	cmd := e.command(ctx, "exec", "-i", node, "install", "-D", "/dev/stdin", path)
	cmd.Stdin = program
	_, err := outputOf(ctx, cmd)
	return err
}

func outputOf(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	switch err := cmd.Run(); {
	case err == nil:
		return strings.TrimSpace(stdout.String()), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	default:
		return "", errors.New(cmp.Or(ErrorLine(stderr.String()), err.Error()))
	}
}

var errorPrefix = regexp.MustCompile(`(?i)^(docker: |error\b)`)

// ErrorLine is the line of a program's output that best says why it failed.
func ErrorLine(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	best := lines[len(lines)-1]
	for _, line := range lines {
		if errorPrefix.MatchString(line) {
			best = line
		}
	}
	return words.Printable(fmt.Sprintf("%.500s", strings.TrimSpace(best)))
}

// The labels that kind gives to its containers.
const (
	ClusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
)

// Containers names those with all the labels, stopped ones too, in the order in which
// kind numbers them.
func (e Engine) Containers(ctx context.Context, labels ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	args := []string{"ps", "-a", "--format", "{{.Names}}"}
	for _, label := range labels {
		args = append(args, "--filter", "label="+label)
	}
	list, err := e.Output(ctx, args...)
	if err != nil {
		return nil, fmt.Errorf("%s cannot list its containers: %w", e, err)
	}
	return slices.SortedFunc(strings.FieldsSeq(list), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }), nil
}

// ControlPlanes names the nodes of a cluster that have a member of etcd.
func (e Engine) ControlPlanes(ctx context.Context, name string) ([]string, error) {
	nodes, err := e.Containers(ctx, ClusterLabel+"="+name, roleLabel+"=control-plane")
	if err != nil || len(nodes) > 0 {
		return nodes, err
	}
	have := "it has none"
	if others, _ := e.Provider(log.NoopLogger{}).List(); len(others) > 0 {
		have = "it has " + strings.Join(others, ", ")
	}
	return nil, fmt.Errorf("%s has no kind cluster named %q (%s); name one that exists, or make one with --kind single or --kind ha", e, name, have)
}

// CheckFree refuses the name of a cluster that exists.
func (e Engine) CheckFree(ctx context.Context, name string) error {
	nodes, err := e.Containers(ctx, ClusterLabel+"="+name)
	if len(nodes) > 0 {
		return fmt.Errorf("a kind cluster named %q exists already, and is left as it is; run on it with --kind-cluster %[1]s, "+
			"take the name out of the cluster file, or delete it with:\n  %s", name, e.DeleteCommand(name))
	}
	return err
}

// DeleteCommand deletes a cluster, for a user who may not have the kind command.
func (e Engine) DeleteCommand(name string) string {
	if e == Podman {
		// Podman's nodes have named volumes, which rm leaves.
		return engineVariable + "=podman kind delete cluster --name " + name
	}
	return fmt.Sprintf("%s rm -fv $(%[1]s ps -aq --filter label=%s=%s)", e, ClusterLabel, name)
}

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
