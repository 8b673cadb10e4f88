package kind

import (
	"strings"

	"github.com/etcdbench/etcdbench/internal/cluster/crashlog"
)

// The exit statuses of a container after the run's signals. As its first process, etcd
// answers SIGTERM with 0.
const (
	killedStatus     = "137"
	terminatedStatus = "143"
	cleanStatus      = "0"
)

// endedBy says whether a signal explains an end. A shutdown may end just before a kill. A
// crash may be cut short by one, since a stopped shim takes only 64KiB of its stack traces.
func endedBy(signal, status, log string) bool {
	return (status == cleanStatus || status == terminatedStatus || status == killedStatus && signal == "KILL") && !crashlog.Fatal(strings.NewReader(log))
}

// explainEnd describes an end that the run did not cause. The status is empty if it is
// unknown, and there is a reason only if the process ended by its own doing.
func explainEnd(status, log string) (detail, reason string) {
	switch {
	case status == "":
		return "an unknown exit status", ""
	case crashlog.Fatal(strings.NewReader(log)):
	case status == killedStatus:
		return "SIGKILL, not from this run; the kubelet's probes may have failed, or memory run out", ""
	case status == cleanStatus || status == terminatedStatus:
		return "exit status " + status + ", as after a SIGTERM that was not from this run; the kubelet's probes may have failed", ""
	}
	reason = crashlog.Reason(strings.NewReader(log))
	return "exit status " + status + ": " + reason, reason
}
