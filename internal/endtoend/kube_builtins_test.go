package endtoend

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// They run one at a time, since three API servers take two cores to start.
func TestKubeBuiltInsShowWhatUsersSee(t *testing.T) {
	binary := testutil.KubeAPIServer(t)
	for _, c := range []struct {
		name string
		// Users got each of seen and none of unseen. A probe's error has both parts of message.
		seen, unseen []string
		message      [2]string
		// blind says that /readyz missed the outage.
		blind float64
	}{
		{name: "api-leader-kill", unseen: []string{"504"}},
		{name: "api-lost-quorum", seen: []string{"504"}, message: [2]string{"504 ", "Timeout"}},
		{name: "api-slow-disk", unseen: []string{"500", "504", "other"}},
		{name: "api-report-flood", seen: []string{"500"}, unseen: []string{"504"}, message: [2]string{"500 ", "database space exceeded"}, blind: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name == "api-slow-disk" && runtime.GOOS != "linux" {
				t.Skip("disk faults need Linux")
			}
			result := etcdbench(t, 0, "run", c.name, "--kube-apiserver", binary, "--out", keptOnFailure(t))
			if result.Outcome != results.Pass || result.Consistency.Verdict != checker.OK || result.ControlPlane == nil {
				t.Fatalf("the outcome is %s, and the verdict %s: %v", result.Outcome, result.Consistency.Verdict, result.Reasons)
			}
			for _, status := range slices.Concat(c.seen, c.unseen) {
				if n, present := result.Metrics["api.status."+status]; !present || n > 0 != slices.Contains(c.seen, status) {
					t.Errorf("api.status.%s is %v (present: %v); the errors are %v", status, n, present, result.Errors)
				}
			}
			if met := result.ControlPlane.ProbeErrors; c.seen != nil && !slices.ContainsFunc(met, func(e results.ErrorCount) bool {
				return strings.HasPrefix(e.Message, c.message[0]) && strings.Contains(e.Message, c.message[1])
			}) {
				t.Errorf("no probe met %q, only %v", c.message, met)
			}
			if blind, present := result.Metrics["finding.ready-but-failing"]; !present || blind != c.blind {
				t.Errorf("finding.ready-but-failing is %v (present: %v), want %v", blind, present, c.blind)
			}
		})
	}
}
