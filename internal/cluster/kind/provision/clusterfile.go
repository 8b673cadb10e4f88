package provision

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	kindconfigs "github.com/etcdbench/etcdbench/kind-configs"
	"github.com/etcdbench/etcdbench/scenarios"
)

// ClientPort is that of etcd, as kubeadm has it.
const ClientPort = 2379

// ClusterFile is a cluster that is yet to be made.
type ClusterFile struct{ config v1alpha4.Cluster }

// ReadClusterFile takes a cluster file or the name of a built-in one. An image, if given,
// is that of every node.
func ReadClusterFile(nameOrFile, image string) (*ClusterFile, error) {
	text, err := readText(nameOrFile)
	if err != nil {
		return nil, err
	}
	f := &ClusterFile{}
	if err := yaml.UnmarshalWithOptions(text, &f.config, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("%s is no cluster file of kind's: %s", nameOrFile, yaml.FormatError(err, false, false))
	}
	if f.config.Name == "" {
		f.config.Name = "etcdbench-" + strings.ToLower(rand.Text()[:6])
	}
	v1alpha4.SetDefaultsCluster(&f.config)
	if err := f.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrFile, err)
	}
	for i := range f.config.Nodes {
		node := &f.config.Nodes[i]
		if image != "" {
			node.Image = image
		}
		published := slices.ContainsFunc(node.ExtraPortMappings, func(m v1alpha4.PortMapping) bool { return m.ContainerPort == ClientPort })
		if node.Role == v1alpha4.ControlPlaneRole && !published {
			node.ExtraPortMappings = append(node.ExtraPortMappings, v1alpha4.PortMapping{ContainerPort: ClientPort, ListenAddress: "127.0.0.1"})
		}
	}
	return f, nil
}

const largestClusterFile = 1 << 20

func readText(nameOrFile string) ([]byte, error) {
	if text, err := kindconfigs.Files.ReadFile(nameOrFile + ".yaml"); err == nil {
		return text, nil
	}
	file, err := os.Open(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := fs.Glob(kindconfigs.Files, "*.yaml")
		return nil, fmt.Errorf("--kind %q is neither a file nor a built-in cluster; give a cluster file of kind's, or %s\n"+
			"for a cluster that exists, use --kind-cluster NAME",
			nameOrFile, strings.ReplaceAll(strings.Join(names, " or "), ".yaml", ""))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, largestClusterFile+1))
	if len(text) > largestClusterFile {
		return nil, fmt.Errorf("%s is above 1MiB, and so no cluster file of kind's", nameOrFile)
	}
	return text, err
}

// clusterName leaves room for the longest ending of a node's, in a host's name.
var clusterName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,39}$`)

func (f *ClusterFile) check() error {
	c := &f.config
	for _, node := range c.Nodes {
		if node.Role != v1alpha4.ControlPlaneRole && node.Role != v1alpha4.WorkerRole {
			return fmt.Errorf("a node has the role %q; write control-plane or worker", node.Role)
		}
	}
	switch {
	case c.Kind != "Cluster" || c.APIVersion != "kind.x-k8s.io/v1alpha4":
		return errors.New(`a cluster file starts with "kind: Cluster" and "apiVersion: kind.x-k8s.io/v1alpha4"`)
	case !clusterName.MatchString(c.Name):
		return fmt.Errorf("%q cannot name a cluster; use up to 40 small letters, digits, dots and hyphens", c.Name)
	case f.Members() == 0:
		return errors.New("no node has etcd; add one with the role control-plane")
	case c.Networking.IPFamily == v1alpha4.IPv6Family:
		return errors.New("etcd is reached and cut off over IPv4; set networking.ipFamily to ipv4 or dual")
	}
	return nil
}

// Name is the file's, or else one that no other cluster has.
func (f *ClusterFile) Name() string { return f.config.Name }

// HasCNI says whether kind installs a network for pods, without which no node gets ready.
func (f *ClusterFile) HasCNI() bool { return !f.config.Networking.DisableDefaultCNI }

// Members counts the control planes.
func (f *ClusterFile) Members() (n int) {
	for _, node := range f.config.Nodes {
		if node.Role == v1alpha4.ControlPlaneRole {
			n++
		}
	}
	return n
}

// nodes names the containers as kind will, and gives their images. The control planes come first.
func (f *ClusterFile) nodes() (names, images []string) {
	for _, role := range []v1alpha4.NodeRole{v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole} {
		count := 0
		for _, node := range f.config.Nodes {
			if node.Role != role {
				continue
			}
			name := f.config.Name + "-" + string(role)
			count++
			if count > 1 {
				name += strconv.Itoa(count)
			}
			names, images = append(names, name), append(images, node.Image)
		}
	}
	return names, images
}

// patched gives the cluster with flags for its members and its API servers. The patch has
// no apiVersion, so kind fits it to the version of kubeadm in the image.
func (f *ClusterFile) patched(etcd, apiServer []scenarios.Flag) *v1alpha4.Cluster {
	const patch = `{"kind":"ClusterConfiguration","etcd":{"local":{"extraArgs":%s}},"apiServer":{"extraArgs":%s}}`
	asJSON := func(flags []scenarios.Flag) []byte {
		values := map[string]string{}
		for _, flag := range flags {
			values[flag.Name] = flag.Value
		}
		text, _ := json.Marshal(values) // Strings cannot fail it.
		return text
	}
	config := f.config.DeepCopy()
	config.KubeadmConfigPatches = append(config.KubeadmConfigPatches, fmt.Sprintf(patch, asJSON(etcd), asJSON(apiServer)))
	return config
}
