package endtoend

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cli"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// TestMain puts this binary on the PATH as etcdbench.
func TestMain(m *testing.M) {
	etcdbin.ServeIfMember()
	testscript.Main(m, map[string]func(){"etcdbench": func() { os.Exit(cli.Main()) }})
}

// long says whether the tests that take minutes are wanted, as by make test-long.
func long() bool { return os.Getenv("ETCDBENCH_TEST_RUNS") != "" }

// several runs a subtest for each case. They mostly wait, so more run at once than
// a small machine has cores.
func several[Case any](t *testing.T, cases []Case, name func(Case) string, test func(*testing.T, Case)) {
	testutil.NeedsEtcd(t)
	var running errgroup.Group
	running.SetLimit(3)
	for _, c := range cases {
		running.Go(func() error {
			t.Run(name(c), func(t *testing.T) { test(t, c) })
			return nil
		})
	}
	testutil.Must(t, running.Wait())
}

func scenarioFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// keptOnFailure returns a result folder. A run is never the same twice, so the
// history of one that failed is the only way to find out why.
func keptOnFailure(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "etcdbench-test-") //nolint:usetesting // It may have to outlive the test.
	testutil.Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the result is kept in", dir)
		} else {
			testutil.Must(t, os.RemoveAll(dir))
		}
	})
	return dir
}

// etcdbench runs a command that prints a result, and expects an exit code.
func etcdbench(t *testing.T, code int, args ...string) *results.Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "etcdbench", append(args, "--json")...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		t.Errorf("%s ended with %v, want the exit code %d:\n%s", args[0], err, code, &stderr)
	}
	result := new(results.Result)
	testutil.Must(t, json.Unmarshal(stdout.Bytes(), result))
	return result
}

// proxied is a local cluster whose clients go through proxies.
type proxied struct {
	*local.Cluster
	members []control.Member
}

func (p proxied) Members() []control.Member { return p.members }

// runThroughProxies runs a scenario on a cluster of its own, and returns its folder.
func runThroughProxies(t *testing.T, text string, seed uint64, m interceptor, observe func(history.Record)) string {
	t.Helper()
	scenario, err := scenarios.Load(scenarioFile(t, text))
	testutil.Must(t, err)
	scenario.Seed = &seed
	dir := keptOnFailure(t)
	_, err = judge.Run(t.Context(), t.Context(), run.Plan{
		Scenario: scenario, Dir: dir, Observe: observe,
		Start: func(ctx context.Context, rec history.Recorder) (cluster.Cluster, error) {
			c, err := local.Start(ctx, local.Config{Settings: scenario.Cluster, LogDir: dir, Recorder: rec})
			if err != nil {
				return nil, err
			}
			p := proxied{Cluster: c}
			for _, member := range c.Members() {
				member.Endpoint = startProxy(t, member.Endpoint, m)
				p.members = append(p.members, member)
			}
			return p, nil
		},
	})
	testutil.Must(t, err)
	return dir
}

type unrecorded struct{}

func (unrecorded) Now() time.Duration    { return 0 }
func (unrecorded) Append(history.Record) {}

// startSharedCluster returns the endpoints of a cluster on which several runs are
// each other's strangers.
func startSharedCluster(t *testing.T) (endpoints []string) {
	t.Helper()
	testutil.NeedsEtcd(t)
	scenario, err := scenarios.Load(scenarioFile(t, threeMembers), "cluster.flags.unsafe-no-fsync=true")
	testutil.Must(t, err)
	c, err := local.Start(t.Context(), local.Config{Settings: scenario.Cluster, LogDir: t.TempDir(), Recorder: unrecorded{}})
	testutil.Must(t, err)
	t.Cleanup(func() { testutil.Must(t, c.Stop()) })
	for _, member := range c.Members() {
		endpoints = append(endpoints, member.Endpoint)
	}
	return endpoints
}

// proxies returns the value of --endpoints for proxies of the endpoints.
func proxies(t *testing.T, endpoints []string, m interceptor) string {
	t.Helper()
	var urls []string
	for _, endpoint := range endpoints {
		urls = append(urls, startProxy(t, endpoint, m))
	}
	return strings.Join(urls, ",")
}
