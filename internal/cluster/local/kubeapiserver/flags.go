package kubeapiserver

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/scenarios"
)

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
