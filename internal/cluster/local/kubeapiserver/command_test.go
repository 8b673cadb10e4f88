package kubeapiserver

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestEachSettingThatARealServerCannotFollowHasItsRemedy(t *testing.T) {
	testutil.Must(t, CheckSettings(scenarios.Cluster{}))
	err := CheckSettings(scenarios.Cluster{
		Endpoints: scenarios.EndpointsHealthy, Auth: true, Encryption: "kms", Events: &scenarios.EventsCluster{Compaction: time.Minute},
	})
	testutil.WantError(t, err, `a real API server does not follow etcd's health checks, as cluster.endpoints: healthy asks; add --set cluster.endpoints=all, or leave --kube-apiserver out
a real API server cannot log in to etcd, as cluster.auth asks; add --set cluster.auth=false, or leave --kube-apiserver out
a real API server needs a plugin for cluster.encryption: kms, and the run has none; add --set cluster.encryption=aesgcm, or leave --kube-apiserver out
a real API server compacts both of its clusters at one interval; add --set cluster.events.compaction=off, or leave --kube-apiserver out`)
}
