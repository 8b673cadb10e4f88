package cli

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/results"
)

// TestMain puts this binary on the PATH as etcdbench.
func TestMain(m *testing.M) {
	etcdbin.ServeIfMember()
	testscript.Main(m, map[string]func(){"etcdbench": func() { os.Exit(Main()) }})
}

// TestScripts runs testdata/scripts. Beside testscript's own commands they have:
//
//	exits CODE ARGUMENTS...        run etcdbench, and expect that exit code
//	metric DIR NAME LEAST [MOST]   bound a metric of a saved result
//	empty DIR                      expect an empty directory
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := exitCode(ts.Exec("etcdbench", args[1:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("the exit code is %d, want %s", got, args[0])
				}
			},
			"metric": func(ts *testscript.TestScript, _ bool, args []string) {
				result, err := results.Load(ts.MkAbs(args[0]))
				ts.Check(err)
				value, present := result.Metrics[args[1]]
				for i, text := range args[2:] {
					bound, err := strconv.ParseFloat(text, 64)
					ts.Check(err)
					if !present || (i == 0 && value < bound) || (i == 1 && value > bound) {
						ts.Fatalf("%s is %v (present: %t), want %s", args[1], value, present, strings.Join(args[2:], " to "))
					}
				}
			},
			"empty": func(ts *testscript.TestScript, _ bool, args []string) {
				entries, err := os.ReadDir(ts.MkAbs(args[0]))
				ts.Check(err)
				if len(entries) > 0 {
					ts.Fatalf("%s holds %v", args[0], entries)
				}
			},
		},
	})
}

func exitCode(err error) int {
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

func TestExitCodes(t *testing.T) {
	unsaved := errors.New("no space left on device")
	for _, c := range []struct {
		outcome results.Outcome
		err     error
		want    int
	}{
		{results.Pass, nil, 0}, {results.Fail, nil, 1}, {results.Violation, nil, 3}, {results.Inconclusive, nil, 4},
		{results.Pass, unsaved, 4}, {results.Fail, unsaved, 4}, {results.Violation, unsaved, 3}, {"", nil, 4},
	} {
		got := 0
		if exit, isExit := errors.AsType[*exitError](exitFor(c.outcome, c.err)); isExit {
			got = exit.code
		}
		if got != c.want {
			t.Errorf("%q with error %v exits %d, want %d", c.outcome, c.err, got, c.want)
		}
	}
}
