package kubeapiserver

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

// WhereToGet fits into a sentence.
const WhereToGet = "kube-apiserver is among the server binaries at https://kubernetes.io/releases/download/, and in conda-forge's kubernetes-server"

var (
	kubernetesVersion = regexp.MustCompile(`(?m)^Kubernetes (v\S+)`)
	usage             = regexp.MustCompile(`(?m)^\s*(kube-apiserver) \[flags\]`)
)

// CheckBinary says whether Start could use the file. A bare name is
// looked up in PATH. It runs the file with --version and with --help.
func CheckBinary(binary string) error {
	path, _, err := find(binary)
	if err == nil {
		// The other servers of Kubernetes give the same version.
		_, err = process.Ask(path, "--help", usage, "kube-apiserver [flags]")
	}
	if err != nil {
		return fmt.Errorf("cannot use %q as kube-apiserver: %w; give --kube-apiserver that program\n%s", binary, err, WhereToGet)
	}
	return nil
}

func find(binary string) (path, release string, err error) {
	if path, err = process.Locate(binary); err == nil {
		release, err = process.Ask(path, "--version", kubernetesVersion, "Kubernetes v1")
	}
	return path, release, err
}

// CheckSettings refuses the settings that a real API server cannot follow.
func CheckSettings(settings scenarios.Cluster) (problems error) {
	refuse := func(wrong bool, why, remedy string) {
		if wrong {
			problems = errors.Join(problems, fmt.Errorf("a real API server %s; add --set %s, or leave --kube-apiserver out", why, remedy))
		}
	}
	refuse(settings.Endpoints == scenarios.EndpointsHealthy,
		"does not follow etcd's health checks, as cluster.endpoints: healthy asks", "cluster.endpoints=all")
	refuse(settings.Auth, "cannot log in to etcd, as cluster.auth asks", "cluster.auth=false")
	refuse(settings.Provider() == "kms", "needs a plugin for cluster.encryption: kms, and the run has none", "cluster.encryption=aesgcm")
	interval := "off"
	if settings.Compaction > 0 {
		interval = units.FormatDuration(settings.Compaction)
	}
	refuse(settings.Events != nil && settings.Events.Compaction != settings.Compaction,
		"compacts both of its clusters at one interval", "cluster.events.compaction="+interval)
	return problems
}

// sharedFlags gives the flags that all servers have, and how long they keep events.
func sharedFlags(s *scenarios.Scenario, registry string) (eventTTL time.Duration, flags []scenarios.Flag) {
	flags = []scenarios.Flag{
		{Name: "bind-address", Value: "127.0.0.1"},
		{Name: "advertise-address", Value: "127.0.0.1"},
		// It would refuse to publish a loopback address.
		{Name: "endpoint-reconciler-type", Value: "none"},
		{Name: "service-cluster-ip-range", Value: "10.96.0.0/16"},
		{Name: "service-account-issuer", Value: "https://kubernetes.default.svc"},
		// Only the run can sign a client's certificate, so whoever has one may do anything.
		{Name: "anonymous-auth", Value: "false"},
		{Name: "authorization-mode", Value: "AlwaysAllow"},
		// No controller makes the service account that each pod would need.
		{Name: "disable-admission-plugins", Value: "ServiceAccount"},
		{Name: "etcd-prefix", Value: strings.TrimSuffix(registry, "/")},
	}
	eventTTL, own := tuning.ForAPIServer(s)
	return eventTTL, append(flags, own...)
}

// place notes whom the server with an index talks to, and gives the flags that are its own.
func (s *server) place(index int, storage cluster.Storage, toAll bool) []scenarios.Flag {
	var urls []string
	s.Member, urls = reach(storage.Main, index, toAll)
	flags := []scenarios.Flag{
		{Name: "secure-port", Value: strconv.Itoa(int(s.address.Port()))},
		{Name: "etcd-servers", Value: strings.Join(urls, ",")},
	}
	if storage.Events != nil {
		s.EventsMember, urls = reach(storage.Events, index, toAll)
		flags = append(flags, scenarios.Flag{Name: "etcd-servers-overrides", Value: "/events#" + strings.Join(urls, ";")})
	}
	return flags
}

// reach gives the URLs at which the server with an index reaches a cluster, and the
// name of the member if there is only one.
func reach(c cluster.Cluster, index int, toAll bool) (only string, urls []string) {
	members, route := c.Members(), c.Terms().Route
	beside := members[index%len(members)]
	if !toAll || len(members) == 1 {
		only, members = beside.Name, []control.Member{beside}
	}
	for _, member := range members {
		if route != nil {
			member.Endpoint = route(beside.Name, member.Name)
		}
		urls = append(urls, member.Endpoint)
	}
	return only, urls
}

// encryptionConfig has a provider encrypt every resource, custom ones too.
func encryptionConfig(provider string) []byte {
	var key [32]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: ["*.*"]
    providers:
      - %s: {keys: [{name: key1, secret: %q}]}
`, provider, base64.StdEncoding.EncodeToString(key[:]))
}
