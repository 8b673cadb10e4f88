package scenarios

import (
	"testing"
)

func TestSettingReadsWhatAnOverrideWrites(t *testing.T) {
	s, err := Load("storm-on-slow-disk", "workloads.storm.rate=700", "cluster.flags.election-timeout=2000")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"workloads.storm.rate": "700/s", "workloads[0].nodes": "500", "faults.disk.latency": "25ms",
		"cluster.flags.election-timeout": "2000", "expect.latency.p99.max": "1s",
		"": "", "cluster": "", "workloads": "", "workloads.9.rate": "", "faults.dsk.latency": "", "duration.more": "",
	} {
		if got, found := s.Setting(path); got != want || found != (want != "") {
			t.Errorf("%q is %q (found: %t), want %q", path, got, found, want)
		}
	}
}
