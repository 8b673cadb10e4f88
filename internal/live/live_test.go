package live

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

func TestServesWhatItObserved(t *testing.T) {
	s, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.Begin(`a "b"`)
	for _, record := range []history.Record{
		&history.Operation{Workload: "w", Due: time.Second, Time: 3 * time.Second, Ending: history.TimedOut},
		&history.Operation{Workload: "w", Ending: history.Refused},
		&history.Fault{Name: "on", Stage: history.FaultStarting},
		&history.Fault{Name: "off", Stage: history.FaultStarting}, &history.Fault{Name: "off", Stage: history.FaultEnded},
		&history.Sample{Member: "m0", Status: &history.Status{DBSize: 4096}},
		&history.Probe{Operation: history.Operation{Time: time.Second, Ending: history.TimedOut}},
		&history.Readiness{Server: "a0", Ready: true}, &history.Readiness{Server: "a1"},
	} {
		s.Observe(record)
	}
	answer, err := http.Get(s.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	page, _ := io.ReadAll(answer.Body)
	for _, want := range []string{
		`etcdbench_operations_total{ending="refused",scenario="a \"b\"",workload="w"} 1`,
		`etcdbench_latency_seconds_count{scenario="a \"b\"",workload="w"} 1`,
		`etcdbench_latency_seconds_sum{scenario="a \"b\"",workload="w"} 2`,
		`etcdbench_fault_active{fault="on",scenario="a \"b\""} 1`, `etcdbench_fault_active{fault="off",scenario="a \"b\""} 0`,
		`etcdbench_db_size_bytes{member="m0",scenario="a \"b\""} 4096`,
		`etcdbench_api_probes_total{ending="timed-out",scenario="a \"b\""} 1`, `etcdbench_api_probe_latency_seconds_sum{scenario="a \"b\""} 1`,
		`etcdbench_api_ready{scenario="a \"b\"",server="a0"} 1`, `etcdbench_api_ready{scenario="a \"b\"",server="a1"} 0`,
	} {
		if !strings.Contains(string(page), want+"\n") {
			t.Errorf("no %s in:\n%s", want, page)
		}
	}
}
