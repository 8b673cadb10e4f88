package kind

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

// The ports of a control plane, as kubeadm has them.
const (
	clientPort = 2379
	peerPort   = 2380
	apiPort    = 6443
)

// Blueprint is a cluster that is yet to be made.
type Blueprint struct{ config v1alpha4.Cluster }

// ReadBlueprint takes a cluster file or the name of a built-in one. An image, if given,
// is that of every node.
func ReadBlueprint(nameOrFile, image string) (*Blueprint, error) {
	text, err := readClusterFile(nameOrFile)
	if err != nil {
		return nil, err
	}
	b := &Blueprint{}
	if err := yaml.UnmarshalWithOptions(text, &b.config, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("%s is no cluster file of kind's: %s", nameOrFile, yaml.FormatError(err, false, false))
	}
	if b.config.Name == "" {
		b.config.Name = "etcdbench-" + strings.ToLower(rand.Text()[:6])
	}
	v1alpha4.SetDefaultsCluster(&b.config)
	if err := b.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrFile, err)
	}
	for i := range b.config.Nodes {
		node := &b.config.Nodes[i]
		if image != "" {
			node.Image = image
		}
		published := slices.ContainsFunc(node.ExtraPortMappings, func(m v1alpha4.PortMapping) bool { return m.ContainerPort == clientPort })
		if node.Role == v1alpha4.ControlPlaneRole && !published {
			node.ExtraPortMappings = append(node.ExtraPortMappings, v1alpha4.PortMapping{ContainerPort: clientPort, ListenAddress: "127.0.0.1"})
		}
	}
	return b, nil
}

const largestClusterFile = 1 << 20

func readClusterFile(nameOrFile string) ([]byte, error) {
	if text, err := kindconfigs.Files.ReadFile(nameOrFile + ".yaml"); err == nil {
		return text, nil
	}
	file, err := os.Open(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := fs.Glob(kindconfigs.Files, "*.yaml")
		return nil, fmt.Errorf("--kind %q is neither a file nor a built-in cluster; give a cluster file of kind's, or %s\nfor a cluster that exists, use --kind-cluster NAME",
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

func (b *Blueprint) check() error {
	c := &b.config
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
	case b.Members() == 0:
		return errors.New("no node has etcd; add one with the role control-plane")
	case c.Networking.IPFamily == v1alpha4.IPv6Family:
		return errors.New("etcd is reached and cut off over IPv4; set networking.ipFamily to ipv4 or dual")
	}
	return nil
}

// Name is the file's, or else one that no other cluster has.
func (b *Blueprint) Name() string { return b.config.Name }

// Members counts the control planes.
func (b *Blueprint) Members() (n int) {
	for _, node := range b.config.Nodes {
		if node.Role == v1alpha4.ControlPlaneRole {
			n++
		}
	}
	return n
}

// nodes names the containers as kind will, and gives their images. The control planes come first.
func (b *Blueprint) nodes() (names, images []string) {
	for _, role := range []v1alpha4.NodeRole{v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole} {
		count := 0
		for _, node := range b.config.Nodes {
			if node.Role != role {
				continue
			}
			name := b.config.Name + "-" + string(role)
			if count++; count > 1 {
				name += strconv.Itoa(count)
			}
			names, images = append(names, name), append(images, node.Image)
		}
	}
	return names, images
}

// patched gives the cluster with flags for its members and its API servers. The patch has
// no apiVersion, so kind fits it to the version of kubeadm in the image.
func (b *Blueprint) patched(etcd, apiServer []scenarios.Flag) (*v1alpha4.Cluster, error) {
	type component struct {
		ExtraArgs map[string]string `json:"extraArgs"`
	}
	withFlags := func(flags []scenarios.Flag) component {
		c := component{map[string]string{}}
		for _, flag := range flags {
			c.ExtraArgs[flag.Name] = flag.Value
		}
		return c
	}
	var patch struct {
		Kind string `json:"kind"`
		Etcd struct {
			Local component `json:"local"`
		} `json:"etcd"`
		APIServer component `json:"apiServer"`
	}
	patch.Kind, patch.Etcd.Local, patch.APIServer = "ClusterConfiguration", withFlags(etcd), withFlags(apiServer)
	text, err := json.Marshal(patch)
	config := b.config.DeepCopy()
	config.KubeadmConfigPatches = append(config.KubeadmConfigPatches, string(text))
	return config, err
}
