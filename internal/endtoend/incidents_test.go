package endtoend

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// wantQuotaFilledBy expects that one workload alone is blamed for a full database, or
// with no name that it was not full.
func wantQuotaFilledBy(t *testing.T, result *results.Result, want string) {
	t.Helper()
	var blamed []string
	for _, finding := range result.Findings {
		if finding.ID == "quota-exceeded" {
			blamed = append(blamed, string(finding.Workloads))
		}
	}
	if !slices.Equal(blamed, strings.Fields(want)) {
		t.Errorf("the full database is blamed on %q, want %q", blamed, want)
	}
	if result.Consistency.Verdict != checker.OK {
		t.Errorf("the verdict is %s", result.Consistency.Verdict)
	}
}

func TestQuotaFillsAndRecovers(t *testing.T) {
	type story struct {
		name, variant, filledBy string
		// bystander is a workload, and refused says whether it has errors.
		bystander string
		refused   bool
	}
	several(t, []story{
		{"quota-recovery", "", "reports", "after", false},
		{"quota-recovery", "no-disarm", "reports", "after", true},
		{"report-pileup", "", "reports", "nodes", true},
		{"report-pileup", "larger-quota", "", "nodes", false},
	}, func(s story) string { return s.name + "/" + s.variant }, func(t *testing.T, s story) {
		// Several floods run at once, so each gets one member, which does not wait for the disk.
		result := etcdbench(t, 0, "run", s.name, "--variant", s.variant, "--set", "cluster.members=1",
			"--set", "cluster.flags.unsafe-no-fsync=true", "--out", keptOnFailure(t))
		wantQuotaFilledBy(t, result, s.filledBy)
		i := slices.IndexFunc(result.Workloads, func(w results.Workload) bool { return w.Name == s.bystander })
		if failed := result.Workloads[i].Metrics["errors"]; (failed > 0) != s.refused {
			t.Errorf("%s had %v errors", s.bystander, failed)
		}
	})
}

// A put that finds the database full only as it is applied is stored all the same. With
// a slow link and many clients, some are always on their way when the quota is reached.
func TestWritesThatAFullDatabaseRefusesButStoresAreConsistent(t *testing.T) {
	testutil.NeedsEtcd(t)
	dir := keptOnFailure(t)
	wantQuotaFilledBy(t, etcdbench(t, 0, "run", "--out", dir, scenarioFile(t, `
duration: 4s
cluster: {quota: 2MiB}
workloads: [{type: crd-report-flood, name: flood, reports: 1, size: 20KiB, creates: 100%, rate: 200}]
faults: [{type: slow-network, member: all, delay: 50ms}]
expect: [{metric: alarms, min: 1}]
`)), "flood")

	puts, refused, stored := map[uint64]history.Value{}, []history.Value{}, map[history.Value]bool{}
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		testutil.Must(t, err)
		switch r := record.(type) {
		case *history.Call:
			if txn := r.Request.Txn; txn != nil && txn.Then[0].Put != nil {
				puts[r.ID] = txn.Then[0].Put.Value
			}
		case *history.Answer:
			if strings.Contains(r.Error, "database space exceeded") {
				refused = append(refused, puts[r.Call])
			}
		case *history.WatchAnswer:
			for _, event := range r.Events {
				stored[event.KV.Value] = true
			}
		}
	}
	if !slices.ContainsFunc(refused, func(v history.Value) bool { return stored[v] }) {
		t.Errorf("etcd stored none of the %d writes that it refused, so the run shows nothing", len(refused))
	}
}

// If a run could meet both lists of expectations, neither would say anything of the fix.
func TestIncidentsAndTheirFixesExcludeEachOther(t *testing.T) {
	for _, name := range []string{
		"event-spam", "huge-lease", "immortal-events", "lease-per-event", "report-pileup", "history-fills-quota",
		"quota-recovery", "oversized-reports", "defrag-stall", "slow-disk-elections", "huge-lists", "compaction-spikes",
	} {
		base, err := scenarios.Load(name)
		testutil.Must(t, err)
		variants := scenarios.Variants(name)
		if len(variants) == 0 {
			t.Errorf("%s has no variant", name)
		}
		for _, variant := range variants {
			changed, err := scenarios.LoadVariant(name, variant.Name)
			testutil.Must(t, err)
			if !expectsMore(base.Expect, changed.Expect) && !expectsMore(changed.Expect, base.Expect) {
				t.Errorf("one run could pass as %s and as its variant %s", name, variant.Name)
			}
		}
	}
}

// expectsMore says whether a lower bound of high lies above an upper bound of low.
func expectsMore(high, low []history.Expectation) bool {
	subject := func(e history.Expectation) history.Expectation {
		e.Min, e.Max = nil, nil
		return e
	}
	return slices.ContainsFunc(high, func(h history.Expectation) bool {
		return slices.ContainsFunc(low, func(l history.Expectation) bool {
			return subject(h) == subject(l) && h.Min != nil && l.Max != nil && *h.Min > *l.Max
		})
	})
}
