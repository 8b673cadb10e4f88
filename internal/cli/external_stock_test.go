package cli

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

// startStockHost serves HTTP apart from gRPC, as k3s does. It gives a member for each quota.
func startStockHost(t *testing.T, binary string, quotas ...int64) (h *host, metricsURLs string) {
	t.Helper()
	h = &host{}
	var peers, named, metrics []string
	for i := range quotas {
		h.endpoints = append(h.endpoints, "http://"+unusedAddress(t))
		metrics = append(metrics, "http://"+unusedAddress(t))
		peers = append(peers, "http://"+unusedAddress(t))
		named = append(named, fmt.Sprintf("host%d=%s", i, peers[i]))
	}
	for i, quota := range quotas {
		member := exec.CommandContext(t.Context(), binary, fmt.Sprint("--name=host", i), "--data-dir="+t.TempDir(),
			"--listen-client-urls="+h.endpoints[i], "--advertise-client-urls="+h.endpoints[i],
			"--listen-peer-urls="+peers[i], "--initial-advertise-peer-urls="+peers[i],
			"--listen-client-http-urls=http://"+unusedAddress(t), "--listen-metrics-urls="+metrics[i],
			"--initial-cluster="+strings.Join(named, ","), fmt.Sprint("--quota-backend-bytes=", quota))
		testutil.Must(t, member.Start())
		t.Cleanup(func() { _ = member.Wait() })
	}
	h.connectOwner(t, "", "")
	// The client waits for a member that does not listen yet, and a member serves once it has joined.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, endpoint := range h.endpoints {
		_, err := h.owner.Status(ctx, endpoint)
		testutil.Must(t, err)
	}
	_, err := h.owner.Put(ctx, "/noise/ready", "")
	testutil.Must(t, err)
	return h, "--metrics-urls=" + strings.Join(metrics, ",")
}

func TestAGuestDoesNoHarmOnStockBinaries(t *testing.T) {
	for _, binary := range stockBinaries(t) {
		t.Run(filepath.Base(binary), func(t *testing.T) {
			if help, _ := exec.CommandContext(t.Context(), binary, "--help").CombinedOutput(); !strings.Contains(string(help), "listen-client-http-urls") {
				t.Skip("this release cannot serve HTTP on a port of its own")
			}
			h, metricsURLs := startStockHost(t, binary, 0, 0, 32<<20)
			status := func() *pb.StatusResponse {
				reply, err := h.owner.Status(t.Context(), h.endpoints[2])
				testutil.Must(t, err)
				return (*pb.StatusResponse)(reply)
			}
			before, one := status(), "--endpoints="+h.endpoints[0]
			call(t, exitUsage, "run", scenarioFile(t, anyRequest), h.flag())
			call(t, exitUsage, "run", "api-mix", "--set=faults=null", one)
			wantReason(t, visit(t, exitInconclusive, flood, one), "nothing was written")
			if before.GetDbSizeQuota() == 0 {
				wantReason(t, visit(t, exitInconclusive, flood, h.flag()), "nothing was written", "--metrics-urls")
			}
			if after := status(); after.GetRaftIndex() != before.GetRaftIndex() {
				t.Fatalf("the raft index went from %d to %d", before.GetRaftIndex(), after.GetRaftIndex())
			}

			defer h.mustKeep(t)()
			visit(t, exitPass, briefVisit, h.flag(), metricsURLs)
			for _, endpoints := range []string{h.flag(), one} {
				wantReason(t, visit(t, exitInconclusive, flood, endpoints, metricsURLs), "80% of its quota of 32MiB")
			}
			if alarms := status().GetErrors(); alarms != nil {
				t.Errorf("it left %q", alarms)
			}
			printed, _ := call(t, exitPass, "inspect", "--endpoints", h.endpoints[2], metricsURLs, "--for=0s", "--json")
			wantText(t, printed, `"quota": 33554432`)
		})
	}
}
