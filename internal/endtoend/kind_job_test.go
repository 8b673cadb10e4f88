package endtoend

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// TestKindRunsTheJob follows the commands in the printed Job's own comment.
func TestKindRunsTheJob(t *testing.T) {
	e := kindEngine(t)
	k, _ := e.keep("single", scenarioFile(t, "{duration: 1s, cluster: {members: 1}, workloads: [{type: pod-churn, via: api, pods: 5, rate: 5}]}"))
	dir, node, image := t.TempDir(), k.nodes[0], "localhost/etcdbench:"+k.name

	build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(dir, "bin", "etcdbench"), "../../cmd/etcdbench")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	output(t, build)
	e.do("build", "-t", image, "--build-context", "build="+filepath.Join(dir, "bin"), "-f", "../../Dockerfile", t.TempDir())
	t.Cleanup(func() { e.do("rmi", image) })

	job := output(t, exec.CommandContext(t.Context(), "etcdbench", "job", "--shards=3", "--image", image, "--name=load",
		scenarioFile(t, "{duration: 5s, cluster: {members: 1}, workloads: [{type: pod-churn, pods: 60, rate: 90}, {type: lease-heartbeats, nodes: 30, interval: 1s}]}")))
	testutil.Must(t, os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(job), 0o600))
	script := fmt.Sprintf("kubectl() { %[1]s exec -i %[2]s kubectl \"$@\"; }\n%[1]s save %[3]s | %[1]s exec -i %[2]s ctr -n k8s.io images import -\n", e.name, node, image)
	script += strings.NewReplacer(
		"https://10.0.0.1:2379,https://10.0.0.2:2379", "https://"+k.in(t, node, "cat /kind/old-ipv4")+":2379", "THIS_FILE", "- <job.yaml",
		"CA_FILE", "/etc/kubernetes/pki/etcd/ca.crt", "CERT_FILE", "/etc/kubernetes/pki/apiserver-etcd-client.crt", "KEY_FILE", "/etc/kubernetes/pki/apiserver-etcd-client.key",
	).Replace(strings.ReplaceAll(strings.Join(regexp.MustCompile(`(?m)^#   .*\n`).FindAllString(job, -1), ""), "#   ", ""))
	user := exec.CommandContext(t.Context(), "sh", "-ec", script+"kubectl wait --for=condition=complete --timeout=2m job/load")
	user.Dir = dir
	t.Log(output(t, user))

	whole, err := results.Load(filepath.Join(dir, "load"))
	testutil.Must(t, err)
	sum := results.Metrics{}
	for i := range 3 {
		shard, err := results.Load(filepath.Join(dir, "load", "shards", strconv.Itoa(i)))
		testutil.Must(t, err)
		for _, count := range []string{"operations", "writes", "errors"} {
			sum[count] += shard.Metrics[count]
		}
	}
	for count, want := range sum {
		if whole.Metrics[count] != want {
			t.Errorf("the whole has %v %s, and the shards %v", whole.Metrics[count], count, want)
		}
	}
	if whole.Outcome != results.Pass || sum["writes"] < 500 {
		t.Error(whole.Outcome, whole.Reasons, sum)
	}
}
