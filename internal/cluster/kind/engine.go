package kind

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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

const (
	docker Engine = "docker"
	podman Engine = "podman"
)

// engineVariable picks the engine, as it does for the kind command.
const engineVariable = "KIND_EXPERIMENTAL_PROVIDER"

// engineLimit bounds a question to the engine.
const engineLimit = 30 * time.Second

// FindEngine gives the engine that the kind command would use, if it answers.
func FindEngine(ctx context.Context) (Engine, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, engineLimit, fmt.Errorf("no answer within %v", engineLimit))
	defer cancel()
	candidates := []Engine{docker, podman}
	if chosen := Engine(os.Getenv(engineVariable)); slices.Contains(candidates, chosen) {
		candidates = []Engine{chosen}
	} else if chosen != "" {
		return "", fmt.Errorf("%s is %q; set it to docker or podman, or unset it", engineVariable, chosen)
	}
	for _, e := range candidates {
		// Podman may be installed under Docker's name too.
		if version, _ := e.output(ctx, "-v"); !strings.HasPrefix(strings.ToLower(version), string(e)+" version") {
			continue
		}
		if _, err := e.output(ctx, "ps", "-q"); err != nil {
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
	case e == podman:
		return "on macOS, start it with podman machine start; podman info must then work"
	}
	return "start Docker Desktop, or the service with systemctl start docker; to use Podman instead, set " + engineVariable + "=podman"
}

func (e Engine) provider(logger log.Logger) *kindcluster.Provider {
	engine := kindcluster.ProviderWithDocker()
	if e == podman {
		engine = kindcluster.ProviderWithPodman()
	}
	return kindcluster.NewProvider(engine, kindcluster.ProviderWithLogger(logger))
}

// command gives one that a Ctrl-C at the terminal does not reach, since the run needs
// the engine to wind up.
func (e Engine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(e), args...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	return cmd
}

func (e Engine) output(ctx context.Context, args ...string) (string, error) {
	return outputOf(ctx, e.command(ctx, args...))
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
		return "", errors.New(cmp.Or(gist(stderr.String()), err.Error()))
	}
}

var complaint = regexp.MustCompile(`(?i)^(docker: |error\b)`)

// gist is the line of a program's output that best says why it failed.
func gist(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	best := lines[len(lines)-1]
	for _, line := range lines {
		if complaint.MatchString(line) {
			best = line
		}
	}
	return words.Printable(fmt.Sprintf("%.500s", strings.TrimSpace(best)))
}

// The labels that kind gives to its containers.
const (
	clusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
)

// containers names those with all the labels, stopped ones too, in the order in which
// kind numbers them.
func (e Engine) containers(ctx context.Context, labels ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, engineLimit)
	defer cancel()
	args := []string{"ps", "-a", "--format", "{{.Names}}"}
	for _, label := range labels {
		args = append(args, "--filter", "label="+label)
	}
	list, err := e.output(ctx, args...)
	if err != nil {
		return nil, fmt.Errorf("%s cannot list its containers: %w", e, err)
	}
	return slices.SortedFunc(strings.FieldsSeq(list), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }), nil
}

// ControlPlanes names the nodes of a cluster that have a member of etcd.
func (e Engine) ControlPlanes(ctx context.Context, name string) ([]string, error) {
	nodes, err := e.containers(ctx, clusterLabel+"="+name, roleLabel+"=control-plane")
	if err != nil || len(nodes) > 0 {
		return nodes, err
	}
	have := "it has none"
	if others, _ := e.provider(log.NoopLogger{}).List(); len(others) > 0 {
		have = "it has " + strings.Join(others, ", ")
	}
	return nil, fmt.Errorf("%s has no kind cluster named %q (%s); name one that exists, or make one with --kind single or --kind ha", e, name, have)
}

// CheckFree refuses the name of a cluster that exists.
func (e Engine) CheckFree(ctx context.Context, name string) error {
	nodes, err := e.containers(ctx, clusterLabel+"="+name)
	if len(nodes) > 0 {
		return fmt.Errorf("a kind cluster named %q exists already, and is left as it is; run on it with --kind-cluster %[1]s, "+
			"take the name out of the cluster file, or delete it with:\n  %s", name, e.DeleteCommand(name))
	}
	return err
}

// DeleteCommand deletes a cluster, for a user who may not have the kind command.
func (e Engine) DeleteCommand(name string) string {
	command := fmt.Sprintf("%s rm -fv $(%[1]s ps -aq --filter label=%s=%s)", e, clusterLabel, name)
	if e == podman {
		// Podman's nodes have named volumes, which rm leaves.
		return engineVariable + "=podman kind delete cluster --name " + name
	}
	return command
}
