package target

import (
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func withFlags(flags ...string) *Options {
	return &Options{Given: func(flag string) bool { return flag != "" && slices.Contains(flags, flag) }}
}

func TestEachTargetTakesItsOwnFlagsAndNoOthers(t *testing.T) {
	for _, row := range targets {
		for _, other := range targets {
			for _, flag := range other.takes {
				o := withFlags(row.flag, flag)
				err := o.checkFlags(&scenarios.Scenario{}, o.selected())
				if !slices.Contains(row.takes, flag) {
					testutil.WantError(t, err, "--"+flag+" ")
				} else if err != nil {
					t.Errorf("%s: %v", row.name, err)
				}
			}
		}
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	for i, row := range targets {
		// Rows of one name are one kind of cluster in a result.
		reruns := slices.ContainsFunc(targets, func(other target) bool {
			return other.name == row.name && other.rerun != nil && (other.recorded == "") == (i == 0)
		})
		if row.name == "" || row.refusal == "" || row.prepare == nil || !reruns ||
			(row.flag == "") != (i == 0) || (row.ignores == nil) != (row.ignoredOn == "") {
			t.Errorf("row %d is %+v", i, row)
		}
	}
}

func TestTheFirstFlagThatClashesIsNamed(t *testing.T) {
	for want, flags := range map[string][]string{
		"--user is for a running cluster":             {"prefix", "user"},
		"--prefix does not go with a kind cluster":    {"kind", "prefix", "user"},
		"--endpoints does not go with a kind cluster": {"kind", "etcd", "endpoints"},
		"--kind makes a cluster":                      {"kind", "kind-cluster", "keep"},
	} {
		o := withFlags(flags...)
		testutil.WantError(t, o.checkFlags(&scenarios.Scenario{}, o.selected()), want)
	}
}

func TestCheckFaults(t *testing.T) {
	s, err := scenarios.Load("pod-churn", "faults=[{type: pause, name: nap, at: 1s, for: 1s}, {type: power-loss, name: crash, at: 3s, for: 1s}]")
	testutil.Must(t, err)
	s.Expect = []history.Expectation{{Metric: "alarms", Default: true}}
	pauses, anything := target{name: "a freezer", offers: s.Faults[0].Needs()}, target{name: "a lab", offers: control.All}
	all := []target{pauses, anything, anything}
	testutil.Must(t, anything.checkFaults(s, all))
	const want = `the fault "crash" (type power-loss) cannot be done on a freezer; it works on a lab
to go without, add --set faults.crash=null`
	if err := pauses.checkFaults(s, all); err == nil || err.Error() != want {
		t.Error(err)
	}
}
