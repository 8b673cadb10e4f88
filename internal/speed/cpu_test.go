package speed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

const (
	pairLength = 8 * time.Second
	clients    = 64
	keys       = 1000
)

// BenchmarkCPUPerWrite runs etcdbench and etcd's benchmark txn-put at the same
// moment, each on an etcd of its own, so that the machine's noise hits both. Each
// iteration is one pair, and the figures are the medians.
func BenchmarkCPUPerWrite(b *testing.B) {
	peer := os.Getenv("ETCDBENCH_TEST_BENCHMARK")
	if peer == "" {
		b.Skip("set ETCDBENCH_TEST_BENCHMARK to the path of etcd's benchmark tool")
	}
	var ours, theirs, ratios []float64
	for b.Loop() {
		us, them := pair(b, peer)
		b.Logf("etcdbench %v, benchmark %v: %.2f times", us, them, us.each()/them.each())
		ours, theirs, ratios = append(ours, us.each()), append(theirs, them.each()), append(ratios, us.each()/them.each())
	}
	b.ReportMetric(quantile(ours, 0.5), "etcdbench-µs/write")
	b.ReportMetric(quantile(theirs, 0.5), "benchmark-µs/write")
	b.ReportMetric(quantile(ratios, 0.5), "etcdbench/benchmark")
}

// A cost is a whole process's user and system time, and the writes that it bought.
type cost struct {
	cpu    time.Duration
	writes int64
}

// each is in microseconds.
func (c cost) each() float64 { return float64(c.cpu.Microseconds()) / float64(c.writes) }

func (c cost) String() string {
	return fmt.Sprintf("%.1f µs for each of %d writes", c.each(), c.writes)
}

func pair(b *testing.B, peer string) (ours, theirs cost) {
	file := scenarioFile(b, fmt.Sprintf(`
duration: %v
cluster: {members: 1, flags: {unsafe-no-fsync: true}}
workloads: [{type: lease-heartbeats, nodes: %d, rate: max, clients: %d}]
expect: [{metric: errors, max: 0}]
`, pairLength, keys, clients))
	scenario, err := scenarios.Load(file)
	testutil.Must(b, err)
	etcd, err := local.Start(b.Context(), local.Config{Settings: scenario.Cluster, LogDir: b.TempDir(), Recorder: unrecorded{}})
	testutil.Must(b, err)
	defer func() { testutil.Must(b, etcd.Stop()) }()

	run := start(b, file)
	run.awaitLoad(b)
	theirs = txnPut(b, peer, etcd, lastPut(b, run))
	run.result(b)
	return loadCost(b, run), theirs
}

// lastPut has the sizes of the run's writes.
func lastPut(b *testing.B, run *command) (put history.Put) {
	for call := range recorded[*history.Call](b, run) {
		if call.Purpose == history.PurposeLoad {
			break
		}
		if txn := call.Request.Txn; txn != nil && call.Purpose == history.PurposePopulate {
			put = *txn.Then[0].Put
		}
	}
	return put
}

// loadCost is what the run used from the start of its load to the end. It fails if
// the watch fell behind, since that would put off some of the work.
func loadCost(b *testing.B, run *command) (c cost) {
	var usage []history.Usage
	for u := range recorded[*history.Usage](b, run) {
		usage = append(usage, *u)
	}
	first, last := usage[0], usage[len(usage)-1]
	c.cpu = last.CPU - first.CPU
	for op := range recorded[*history.Operation](b, run) {
		if op.Ending == history.Completed && op.Time <= last.Time {
			c.writes++
		}
	}
	var events int64
	for answer := range recorded[*history.WatchAnswer](b, run) {
		if answer.Time > first.Time && answer.Time <= last.Time {
			events += int64(len(answer.Events))
		}
	}
	if c.writes == 0 || events < c.writes*98/100 {
		b.Fatalf("the watch delivered %d of %d writes during the load", events, c.writes)
	}
	return c
}

// txnPut runs the peer for as long as our load lasts. It is spared the cost of its
// start and of its report, as we are spared that of ours.
func txnPut(b *testing.B, peer string, etcd *local.Cluster, like history.Put) cost {
	member := etcd.Members()[0]
	revision := func() int64 {
		status, err := etcd.Status(b.Context(), member.Name)
		testutil.Must(b, err)
		return status.Revision
	}
	before := revision()
	ctx, cancel := context.WithTimeout(b.Context(), pairLength)
	defer cancel()
	// It can only be told a count, so it gets one that it will not reach.
	cmd := exec.CommandContext(ctx, peer, "txn-put", "--endpoints", member.Endpoint, "--total", "1000000000",
		"--conns", "1", "--clients", strconv.Itoa(clients), "--key-space-size", strconv.Itoa(keys),
		"--key-size", strconv.Itoa(len(like.Key)), "--val-size", strconv.FormatInt(like.Value.Size, 10))
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Run()
	writes := revision() - before
	if ctx.Err() == nil || writes == 0 {
		b.Fatalf("%s ended after %d writes: %v\n%s", peer, writes, err, &output)
	}
	idle := exec.CommandContext(b.Context(), peer, "--help")
	testutil.Must(b, idle.Run())
	return cost{cpuOf(cmd) - cpuOf(idle), writes}
}

func cpuOf(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

type unrecorded struct{}

func (unrecorded) Now() time.Duration    { return 0 }
func (unrecorded) Append(history.Record) {}
