package endtoend

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// tracedAPIServer gives a script that becomes a real API server, and what lists the
// processes that it has started to serve.
func tracedAPIServer(t *testing.T) (wrapper string, started func() []int) {
	t.Helper()
	wrapper = filepath.Join(t.TempDir(), "kube-apiserver")
	script := fmt.Sprintf("#!/bin/sh\n[ $# -gt 1 ] && echo $$ >>\"$0.pids\"\nexec %q \"$@\"\n", testutil.KubeAPIServer(t))
	testutil.Must(t, os.WriteFile(wrapper, []byte(script), 0o700))
	return wrapper, func() (pids []int) {
		text, err := os.ReadFile(wrapper + ".pids")
		testutil.Must(t, err)
		for field := range strings.FieldsSeq(string(text)) {
			pid, err := strconv.Atoi(field)
			testutil.Must(t, err)
			pids = append(pids, pid)
		}
		return pids
	}
}

// ended takes an orphan that nobody has waited for as ended.
func ended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // Not every system has it.
	return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) || bytes.Contains(stat, []byte(") Z "))
}

// wantControlPlane expects the record of API servers in a folder's history, each beside
// a member, and writes through them all.
func wantControlPlane(t *testing.T, dir, prefix, registry string, members ...string) {
	t.Helper()
	var beside []string
	wrote := map[string]bool{}
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		testutil.Must(t, err)
		switch r := record.(type) {
		case *history.Cluster:
			if !r.Shared || r.Prefix != prefix {
				t.Errorf("%s: the cluster is %+v", dir, r)
			}
		case *history.ControlPlane:
			for _, server := range r.Servers {
				beside = append(beside, server.Member)
			}
			if r.Registry != registry || !strings.HasPrefix(r.Version, "v1.") {
				t.Errorf("%s: the API servers are %+v", dir, r)
			}
		case *history.Call:
			if r.API && r.Purpose == history.PurposeLoad {
				wrote[r.Client] = true
			}
		}
	}
	if !slices.Equal(beside, members) || len(wrote) != len(members) {
		t.Errorf("%s: the API servers are beside %q, want %q; the load used %v", dir, beside, members, wrote)
	}
}

const everythingAtOnce = `
duration: 7s
cluster: {members: 3, tls: true, encryption: aesgcm, compaction: 2s, events: {members: 2}}
workloads:
  - {type: pod-churn, name: pods, pods: 20, rate: 15, via: api}
  - {type: event-storm, name: events, rate: 15, via: api}
  - {type: lease-heartbeats, name: direct, nodes: 10, interval: 1s}
  - {type: event-storm, name: direct-events, rate: 5}
faults: [{type: partition, name: cut, member: all, links: clients, at: 2s, for: 2s}]
expect:
  - {metric: api.unavailable, min: 1500ms}
  - {metric: writes, workload: pods, min: 30}
  - {metric: writes, workload: direct, min: 30}
  - {metric: writes, workload: events, during: cut, min: 10}
  - {metric: keys.end, cluster: events, min: 50}
  - {metric: compactions, min: 1}
  - {metric: compactions, cluster: events, min: 1}
`

func TestKubeOnTwoClustersWithTLSAndAFault(t *testing.T) {
	wrapper, started := tracedAPIServer(t)
	scenario, out, temp := scenarioFile(t, everythingAtOnce), keptOnFailure(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	if result := etcdbench(t, 0, "run", scenario, "--kube-apiserver", wrapper, "--out", out); result.Outcome != results.Pass {
		t.Fatal(result.Reasons)
	}
	wantControlPlane(t, out, "/etcdbench/", "/registry/", "m0", "m1", "m2")
	wantControlPlane(t, filepath.Join(out, resultdir.Events), "/etcdbench/", "/registry/", "m0", "m1", "m0")

	for _, name := range []string{"kube0", "kube1", "kube2"} {
		log, err := os.ReadFile(filepath.Join(out, "logs", name+".log"))
		if !bytes.Contains(log, []byte("Serving securely on 127.0.0.1:")) || bytes.Contains(log, []byte("PRIVATE KEY")) {
			t.Errorf("the log of %s (%v):\n%s", name, err, log)
		}
	}
	if pids := started(); len(pids) != 3 || slices.ContainsFunc(pids, func(pid int) bool { return !ended(pid) }) {
		t.Errorf("the API servers were the processes %v, want 3 that have ended", pids)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}

	for filter, want := range map[string][]string{
		"--from=0s":                {`{"record":"control-plane",`, `{"record":"probe",`, `{"record":"readiness",`},
		"--prefix=/registry/pods/": {`"api":true`, `"status":201`, `{"record":"watch-answer",`},
	} {
		printed, err := exec.CommandContext(t.Context(), "etcdbench", "history", out, filter).Output()
		testutil.Must(t, err)
		for _, text := range want {
			if !bytes.Contains(printed, []byte(text)) {
				t.Errorf("history %s prints no %s", filter, text)
			}
		}
	}
}

func TestKubeBesideAPreload(t *testing.T) {
	binary, out := testutil.KubeAPIServer(t), keptOnFailure(t)
	etcdbench(t, 0, "run", "--kube-apiserver", binary, "--out", out, scenarioFile(t, `
duration: 1s
cluster: {members: 1, preload: {size: 4MiB}}
workloads: [{type: pod-churn, pods: 10, rate: 20, via: api}, {type: pod-churn, name: direct, pods: 10, rate: 20}]
expect: [{metric: errors, max: 0}]
`))
	wantControlPlane(t, out, "/etcdbench/direct/", "/etcdbench/registry/", "m0")
}

const longAndQuiet = "{duration: 1h, cluster: {members: 1}, workloads: [{type: lease-heartbeats, nodes: 5, interval: 1s, via: api}]}"

func TestKubeCannotStartOnATinyQuota(t *testing.T) {
	result := etcdbench(t, 4, "run", scenarioFile(t, longAndQuiet), "--set", "cluster.quota=64KiB", "--kube-apiserver", testutil.KubeAPIServer(t), "--out", keptOnFailure(t))
	if reasons := strings.Join(result.Reasons, "\n"); !strings.Contains(reasons, "raise cluster.quota") {
		t.Error(reasons)
	}
}

// startLongRun returns once the load has begun, with the process of its API server.
func startLongRun(t *testing.T) (harness started, server int) {
	t.Helper()
	wrapper, servers := tracedAPIServer(t)
	harness = startUntil(t, "load for", scenarioFile(t, longAndQuiet), "--kube-apiserver", wrapper, "--data-dir", t.TempDir())
	if !strings.Contains(harness.said(t), "starting the API servers") {
		t.Fatalf("it did not tell of the API servers:\n%s", harness.said(t))
	}
	return harness, servers()[0]
}

func TestKubeThatExitsEndsTheRun(t *testing.T) {
	harness, server := startLongRun(t)
	testutil.Must(t, syscall.Kill(server, syscall.SIGQUIT))
	if err := harness.Wait(); harness.ProcessState.ExitCode() != 4 {
		t.Errorf("the run ended with %v, want the exit code 4", err)
	}
	result, err := results.Load(harness.out)
	testutil.Must(t, err)
	if reasons := strings.Join(result.Reasons, "\n"); !strings.Contains(reasons, "the API server kube0 ended: exit status 2: SIGQUIT: quit") {
		t.Error(reasons)
	}
}

func TestKubeDoesNotOutliveTheHarness(t *testing.T) {
	harness, server := startLongRun(t)
	testutil.Must(t, harness.Process.Kill())
	_ = harness.Wait()
	for deadline := time.Now().Add(time.Minute); !ended(server); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the API server still runs; killing it:", syscall.Kill(server, syscall.SIGKILL))
		}
	}
}
