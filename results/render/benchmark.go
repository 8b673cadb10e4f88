package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/etcdbench/etcdbench/results"
)

// benchmarkUnits end in the words by which benchstat scales a figure.
var benchmarkUnits = []struct{ metric, unit string }{
	{"latency.p50", "p50-sec"}, {"latency.p99", "p99-sec"}, {"latency.max", "max-sec"},
	{"throughput", "ops/s"}, {"error-rate", "errors/op"}, {"unavailable", "unavailable-sec"},
	{"wal-fsync.mean", "fsync-sec"}, {"db-size.max", "db-B"}, {"memory.max", "memory-B"},
	{"api.latency.p99", "api-p99-sec"}, {"api.unavailable", "api-unavailable-sec"},
}

// benchmarkLines writes Go's benchmark format, with a run as one sample. benchstat knows
// no verdict, so a run whose figures cannot be trusted gives none.
func benchmarkLines(w io.Writer, r *results.Result) error {
	var text strings.Builder
	fmt.Fprintf(&text, "goos: %s\ngoarch: %s\nUnit ops/s better=higher\n", benchmarkWord(r.Machine.OS), benchmarkWord(r.Machine.Arch))
	line := func(name string, metrics results.Metrics) {
		var values []string
		for _, column := range benchmarkUnits {
			if value, present := metrics[column.metric]; present {
				values = append(values, fmt.Sprintf("%g %s", value, column.unit))
			}
		}
		if values != nil {
			fmt.Fprintf(&text, "%s 1 %s\n", name, strings.Join(values, " "))
		}
	}
	if r.Outcome == results.Pass || r.Outcome == results.Fail {
		name := "BenchmarkRun/scenario=" + benchmarkWord(r.Scenario)
		if r.Variant != "" {
			name += "/variant=" + benchmarkWord(r.Variant)
		}
		// benchstat takes a dash and digits at a name's end for the number of CPUs.
		cpus := fmt.Sprintf("-%d", r.Machine.CPUs)
		line(name+cpus, r.Metrics)
		for _, w := range r.Workloads {
			line(name+"/workload="+benchmarkWord(r.WorkloadTitle(w))+cpus, w.Metrics)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func benchmarkWord(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) || r == '/' || r == '=' {
			return '_'
		}
		return r
	}, text)
}
