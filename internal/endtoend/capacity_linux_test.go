package endtoend

import "testing"

const fewObjects = `
duration: 2s
cluster: {members: 1}
workloads: [{type: crd-report-flood, name: r, reports: 4, size: 2KiB, creates: 0%, rate: 100}]
faults: [{type: slow-disk, name: disk, member: all, files: wal, latency: 20ms}]
expect: [{metric: latency.p99, max: 500ms}]
`

func TestCapacityTellsOurOwnQueueFromEtcdsLimit(t *testing.T) {
	needsLong(t)
	needsDiskFaults(t)
	search := func(code int, text string, flags ...string) {
		t.Helper()
		args := []string{"capacity", scenarioFile(t, fewObjects), "--precision", "50%", "--out", keptOnFailure(t)}
		wantDecision(t, code, text, append(args, flags...)...)
	}
	const rate, manyObjects = "workloads.r.rate=50..400", "workloads.r.reports=400"
	search(4, "self-queued", "--vary", rate)
	search(0, "Nothing broke up to", "--vary", rate, "--set", manyObjects)
	search(0, "The expectations hold up to", "--vary", "faults.disk.latency=20ms..1s", "--set", manyObjects)
}
