package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/etcdbench/etcdbench/internal/cluster/crashlog"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/scenarios"
)

// A making is a cluster of the run's own, from its images to its deletion.
type making struct {
	Config
	// etcd and apiServer are the flags that the scenario asks for.
	etcd, apiServer []scenarios.Flag
	// begun is set once containers with the cluster's name may be the run's, and whole once
	// kind has made them all.
	begun, whole bool
	// newNetwork is set if the engine did not have kind's network before.
	newNetwork bool
}

// What kind gives to a cluster beside its nodes, and does not export.
const (
	network       = "kind"
	balancerImage = "docker.io/envoyproxy/envoy:v1.36.2"
)

func (m *making) make(ctx context.Context) error {
	nodes, images := m.Blueprint.nodes()
	if m.Blueprint.Members() > 1 {
		images = append(images, balancerImage)
	}
	for _, image := range slices.Compact(slices.Sorted(slices.Values(images))) {
		if err := m.fetch(ctx, image); err != nil {
			return err
		}
	}
	if err := m.chooseFlags(ctx, images[0]); err != nil {
		return err
	}
	unlock, err := lockName(m.Name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := m.Engine.CheckFree(ctx, m.Name); err != nil {
		return err
	}
	networks, err := m.Engine.output(ctx, "network", "ls", "--format", "{{.Name}}")
	if err != nil {
		return err
	}
	m.newNetwork = !slices.Contains(strings.Fields(networks), network)

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if len(m.Scenario.Cluster.Flags) > 0 {
		go m.watchFirstMember(ctx, nodes[0], giveUp)
	}
	return m.create(ctx)
}

// fetch pulls an image here, since kind's own pull cannot be interrupted.
func (m *making) fetch(ctx context.Context, image string) error {
	if _, err := m.Engine.output(ctx, "image", "inspect", "--format", "{{.Id}}", "--", image); err == nil {
		return nil
	}
	m.Say("pulling the image " + image)
	_, err := m.Engine.output(ctx, "pull", "-q", "--", inFull(image))
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case image == balancerImage:
		return fmt.Errorf("%s does not have %s, which kind puts before several control planes, and cannot pull it: %w; check the network, or load it with %[1]s load",
			m.Engine, image, err)
	}
	return fmt.Errorf("%s does not have the node image %s, and cannot pull it: %w; check its name and the network, load it with %[1]s load, or name another with --kind-image",
		m.Engine, image, err)
}

// inFull adds the registry that Docker would assume, and Podman would not.
func inFull(image string) string {
	if first, _, nested := strings.Cut(image, "/"); nested && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return image
	}
	return "docker.io/" + image
}

var etcdImage = regexp.MustCompile(`(?m)/etcd:v?3\.(\d+)\.`)

// chooseFlags spells the scenario's flags for the etcd that the image has.
func (m *making) chooseFlags(ctx context.Context, image string) (err error) {
	_, m.apiServer = tuning.ForAPIServer(m.Scenario)
	minor := 0
	if len(m.Scenario.Cluster.Flags) > 0 {
		list, err := m.Engine.output(ctx, "run", "--rm", "--network=none", "--entrypoint=sh", image,
			"-c", `kubeadm config images list --kubernetes-version "$(cat /kind/version)"`)
		match := etcdImage.FindStringSubmatch(list)
		if match == nil {
			return errors.Join(fmt.Errorf("%s does not say which etcd it has; give --kind-image a node image of kind's", image), err)
		}
		minor, _ = strconv.Atoi(match[1])
	}
	m.etcd, err = tuning.ForEtcd(m.Scenario.Cluster, minor)
	keepCorruptCheck(m.etcd)
	return err
}

// keepCorruptCheck adds kubeadm's own gate to the scenario's, which take its place.
func keepCorruptCheck(flags []scenarios.Flag) {
	for i, flag := range flags {
		if flag.Name == "feature-gates" && !strings.Contains(flag.Value, "InitialCorruptCheck=") {
			flags[i].Value += ",InitialCorruptCheck=true"
		}
	}
}

// lockName keeps two runs from making clusters of one name at once. The one that
// failed would delete the other's nodes.
func lockName(name string) (unlock func(), err error) {
	file, err := os.OpenFile(filepath.Join(os.TempDir(), "etcdbench-kind-"+name+".lock"), os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, errors.Join(fmt.Errorf("another run is making a kind cluster named %q; take the name out of the cluster file", name), file.Close())
	}
	return func() {
		_ = os.Remove(file.Name()) // It may be another user's.
		_ = file.Close()
	}, nil
}

// watchFirstMember gives up if etcd refuses its flags, which kubeadm would take four
// minutes to notice.
func (m *making) watchFirstMember(ctx context.Context, node string, giveUp context.CancelCauseFunc) {
	const restarted = `cd /var/log/pods/kube-system_etcd-*/etcd && set -- [1-9]*.log && [ -s "$1" ] && ! pgrep -x etcd && cut -d ' ' -f 4- "$1"`
	for sleep.For(ctx, 3*time.Second) {
		if text, err := m.Engine.output(ctx, "exec", node, "sh", "-c", restarted); err == nil {
			giveUp(fmt.Errorf("etcd does not start with cluster.flags: %s", crashlog.Reason(strings.NewReader(text))))
		}
	}
}

func (m *making) create(ctx context.Context) error {
	config, err := m.Blueprint.patched(m.etcd, m.apiServer)
	if err != nil {
		return err
	}
	m.begun = true
	done := make(chan error, 1)
	go func() {
		done <- withoutKubeconfig(func(path string) error {
			return m.Engine.provider(steps{m.Say}).Create(m.Name,
				kindcluster.CreateWithV1Alpha4Config(config), kindcluster.CreateWithKubeconfigPath(path), kindcluster.CreateWithRetain(true))
		})
	}()
	select {
	case err := <-done:
		if m.whole = err == nil; m.whole {
			return nil
		}
		// Someone else may have taken the name in the last moment.
		m.begun = !strings.Contains(err.Error(), "already exist for a cluster")
		return m.explain(err)
	case <-ctx.Done():
	}
	// kind cannot be told to stop, but it fails once its nodes are gone.
	for {
		_ = m.deleteNodes() // remove has the last word.
		select {
		case <-done: //nolint:errcheck // It is that the nodes are gone.
			return context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// withoutKubeconfig gives kind a file that is thrown away, in place of the user's.
func withoutKubeconfig(do func(path string) error) error {
	dir, err := os.MkdirTemp("", "etcdbench-kind-")
	if err != nil {
		return err
	}
	return errors.Join(do(filepath.Join(dir, "kubeconfig")), os.RemoveAll(dir))
}

// explain gives the gist of kind's error, which may quote a whole command and its output.
func (m *making) explain(err error) error {
	failed, is := errors.AsType[*kindexec.RunError](err)
	if !is {
		return fmt.Errorf("kind could not make the cluster: %w", err)
	}
	path := filepath.Join(m.LogDir, "kind.log")
	unsaved := os.WriteFile(path, fmt.Appendf(nil, "%v\n%s", err, failed.Output), 0o666)
	return errors.Join(fmt.Errorf("kind could not make the cluster: %s (see %s)", gist(failed.Inner.Error()+"\n"+string(failed.Output)), path), unsaved)
}

func (m *making) deleteNodes() error {
	return withoutKubeconfig(func(path string) error { return m.Engine.provider(log.NoopLogger{}).Delete(m.Name, path) })
}

// stragglers is time enough for an engine to make a container of an image that it has.
const stragglers = 3 * time.Second

// remove deletes all that was made.
func (m *making) remove() (err error) {
	if !m.begun {
		return nil
	}
	nodes, _ := m.Blueprint.nodes()
	if !m.whole && len(nodes) > 1 {
		// kind returns at the first node that fails, while the others may still be on their way.
		time.Sleep(stragglers)
	}
	// A second Ctrl-C reaches the command that kind runs for this.
	for range 3 {
		if err = m.deleteNodes(); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the kind cluster %s may be left: %w; delete it with: %s", m.Name, err, m.Engine.DeleteCommand(m.Name))
	}
	ctx, cancel := context.WithTimeout(context.Background(), engineLimit)
	defer cancel()
	if m.Engine == podman && !m.whole {
		// kind makes a node's volume first, and deletes only those that got their node.
		for _, node := range nodes {
			_, unpruned := m.Engine.output(ctx, "volume", "prune", "--force", "--filter", "label="+node+"=true")
			err = errors.Join(err, unpruned)
		}
	}
	if m.newNetwork {
		// A cluster that was made since shares the network, and keeps it.
		if others, unknown := m.Engine.containers(ctx, clusterLabel); unknown == nil && len(others) == 0 {
			_, _ = m.Engine.output(ctx, "network", "rm", network)
		}
	}
	return err
}
