package fidelity

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

const benchmarkDuration = 20 * time.Second

// idle leaves a real server to its own periodic tasks and to the run's probes.
var idle = pattern{name: "lease-heartbeats", settings: "nodes: 1, interval: 10s"}

// busy is about the most that a real server, etcd and the harness can do on two cores.
var busy = pattern{name: "lease-heartbeats", settings: "nodes: 1000, rate: 800"}

// BenchmarkCPU gives the CPU time that one second of each pattern's load takes:
//
//	imitation   the whole harness, imitating the API server
//	server      kube-apiserver alone
//	together    kube-apiserver and the harness that drives it
//	etcd-…      the member under each
//
// In times-less, the server is let off all that it takes with no load, and the
// imitation nothing.
func BenchmarkCPU(b *testing.B) {
	apiServer := kubeAPIServer(b)
	var unloaded float64
	b.Run("idle", func(b *testing.B) { unloaded = measure(b, idle, apiServer).server })
	loaded := func(p pattern) func(*testing.B) {
		return func(b *testing.B) {
			if c := measure(b, p, apiServer); unloaded > 0 {
				b.ReportMetric((c.server-unloaded)/c.imitation, "times-less")
			}
		}
	}
	for _, p := range patterns {
		b.Run(p.name, loaded(p))
	}
	b.Run("busy", loaded(busy))
}

// costs are in milliseconds of CPU time for each second of load.
type costs struct{ imitation, server float64 }

func measure(b *testing.B, p pattern, apiServer string) costs {
	var c costs
	var driver, etcdImitated, etcdReal float64
	for b.Loop() {
		imitated := trial{pattern: p, duration: benchmarkDuration}.run(b)
		wrapper, used := metered(b, apiServer)
		genuine := trial{
			pattern: p, duration: benchmarkDuration, apiServer: wrapper,
			begin: func() { c.server -= used() }, finish: func() { c.server += used() },
		}.run(b)
		c.imitation, driver = c.imitation+imitated.Metrics["harness.cpu"], driver+genuine.Metrics["harness.cpu"]
		etcdImitated, etcdReal = etcdImitated+imitated.Metrics["cpu"], etcdReal+genuine.Metrics["cpu"]
	}
	scale := 1000 / benchmarkDuration.Seconds() / float64(b.N)
	b.ReportMetric(0, "ns/op")
	for unit, seconds := range map[string]float64{
		"imitation": c.imitation, "server": c.server, "together": c.server + driver, "etcd-imitated": etcdImitated, "etcd-real": etcdReal,
	} {
		b.ReportMetric(seconds*scale, unit+"-ms/s")
	}
	return costs{c.imitation * scale, c.server * scale}
}

// metered gives a script that becomes the program, and what reads its CPU seconds so far.
func metered(b *testing.B, program string) (wrapper string, used func() float64) {
	wrapper = filepath.Join(b.TempDir(), "kube-apiserver")
	testutil.Must(b, os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\necho $$ >\"$0.pid\"\nexec %q \"$@\"\n", program), 0o700))
	return wrapper, func() float64 {
		const ticksPerSecond, userField = 100, 11
		pid, _ := os.ReadFile(wrapper + ".pid") // Without it, what follows fails.
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%s/stat", bytes.TrimSpace(pid)))
		var user, system float64
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); err == nil {
			_, err = fmt.Sscan(string(bytes.Join(fields[userField:userField+2], []byte(" "))), &user, &system)
		}
		if err != nil || len(pid) == 0 {
			b.Error("reading the API server's CPU time:", err)
		}
		return (user + system) / ticksPerSecond
	}
}
