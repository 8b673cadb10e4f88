package cluster

import (
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/history"
)

func TestShareKeys(t *testing.T) {
	// Each cluster is given as its preload's free prefix, which is empty without one.
	for _, c := range []struct {
		free     []string
		registry string
	}{
		{[]string{""}, "/registry/"},
		{[]string{"", ""}, "/registry/"},
		{[]string{"/etcdbench/"}, "/etcdbench/registry/"},
		{[]string{"", "/etcdbench/"}, "/etcdbench/registry/"},
		{[]string{"/etcdbench-2/", ""}, "/etcdbench-2/registry/"},
		{[]string{"/etcdbench/", "/etcdbench-2/"}, "/etcdbench/registry-"},
	} {
		var clusters []*history.Cluster
		for _, free := range c.free {
			described := &history.Cluster{Prefix: free}
			if free != "" {
				described.Preload = &history.Preload{}
			}
			clusters = append(clusters, described)
		}
		registry := ShareKeys(clusters...)
		if !strings.HasPrefix(registry, c.registry) || !strings.HasSuffix(registry, "/") {
			t.Errorf("%q: the registry is %q, want %q", c.free, registry, c.registry)
		}
		for i, got := range clusters {
			if !got.Shared || !strings.HasPrefix(got.Prefix, c.free[i]) || strings.HasPrefix(registry, got.Prefix) || strings.HasPrefix(got.Prefix, registry) {
				t.Errorf("%q: beside the registry %q, cluster %d is %+v", c.free, registry, i, got)
			}
		}
	}
}
