package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/scenarios"
)

// needsNoAPIServer refuses a scenario with workloads that go through one.
func needsNoAPIServer(s *scenarios.Scenario, runningCluster bool) error {
	var lines, overrides []string
	for _, w := range s.Workloads {
		if w.ViaAPI() {
			lines = append(lines, fmt.Sprintf("the workload %q has via: api, which needs a real API server", w.Name))
			overrides = append(overrides, "--set workloads."+w.Name+".via=etcd")
		}
	}
	if lines == nil {
		return nil
	}
	remedy := "add --kube-apiserver PATH, or --kind ha; " + local.WhereToGetAPIServer
	if runningCluster {
		remedy = "give --kube-apiserver PATH in place of --endpoints, since only a cluster that the run starts can have one"
	}
	without := "to imitate the API server instead, add " + strings.Join(overrides, " ")
	if len(s.OwnExpectations()) > 0 {
		without += ", and --set expect=null if the expectations count on a real one"
	}
	return fmt.Errorf("%s\n%s\n%s", strings.Join(lines, "\n"), remedy, without)
}

// localControlPlane takes a plan that lacks the Storage and the LogDir.
func localControlPlane(config local.ControlPlaneConfig) planeStarter {
	return func(ctx context.Context, at site, storage cluster.Storage) (cluster.ControlPlane, error) {
		at.say("starting the API servers, one beside each member")
		config.Storage, config.LogDir = storage, filepath.Join(at.dir, resultdir.Logs)
		return local.StartControlPlane(ctx, config)
	}
}
