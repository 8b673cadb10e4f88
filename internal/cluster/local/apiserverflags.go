package local

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

// This file turns a scenario into kube-apiserver's command line.

// CheckControlPlane refuses the settings that a real API server cannot follow.
func CheckControlPlane(settings scenarios.Cluster) error {
	var problems []error
	if settings.Endpoints == scenarios.EndpointsHealthy {
		problems = append(problems, errors.New("a real API server does not follow etcd's health checks, as cluster.endpoints: healthy asks; "+
			"add --set cluster.endpoints=all, or leave --kube-apiserver out"))
	}
	if settings.Auth {
		problems = append(problems, errors.New("a real API server cannot log in to etcd, as cluster.auth asks; add --set cluster.auth=false, or leave --kube-apiserver out"))
	}
	if settings.Provider() == "kms" {
		problems = append(problems, errors.New("a real API server needs a plugin for cluster.encryption: kms, and the run has none; "+
			"add --set cluster.encryption=aesgcm, or leave --kube-apiserver out"))
	}
	if events := settings.Events; events != nil && events.Compaction != settings.Compaction {
		interval := "off"
		if settings.Compaction > 0 {
			interval = units.FormatDuration(settings.Compaction)
		}
		problems = append(problems, fmt.Errorf("a real API server compacts both of its clusters at one interval; "+
			"add --set cluster.events.compaction=%s, or leave --kube-apiserver out", interval))
	}
	return errors.Join(problems...)
}

// apiServerFlags gives the flags that all servers have, and how long they keep events.
func apiServerFlags(s *scenarios.Scenario, registry string) (eventTTL time.Duration, flags []scenarios.Flag) {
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
func (s *apiServer) place(index int, storage cluster.Storage, toAll bool) []scenarios.Flag {
	var urls []string
	s.Member, urls = reach(storage.Main, index, toAll)
	flags := []scenarios.Flag{
		{Name: "secure-port", Value: strconv.Itoa(s.port.number)},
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
		only, members = beside.Name, []cluster.Member{beside}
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
func encryptionConfig(provider string, key [32]byte) []byte {
	return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: ["*.*"]
    providers:
      - %s: {keys: [{name: key1, secret: %q}]}
`, provider, base64.StdEncoding.EncodeToString(key[:]))
}
