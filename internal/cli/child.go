package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/hunt/explore"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// childFlags are those of a command that makes many runs, each in a process of its own.
// A run that hangs, panics or leaks then takes nothing else with it.
type childFlags struct {
	etcd, dataDir, out string
	parallel           int
	budget             time.Duration
	json               bool
}

const (
	mostParallel = 256
	// embeddedEtcd is the word for the embedded release, in place of a path.
	embeddedEtcd = "embedded"
	// harnessLog has, in the folder of a run that the harness failed, what that printed.
	harnessLog = "etcdbench.log"
)

func (f *childFlags) add(cmd *cobra.Command) {
	// Runs mostly wait, so there can be more of them than of cores.
	cmd.Flags().IntVar(&f.parallel, "parallel", min(runtime.GOMAXPROCS(0)/2+2, 16), "make `N` runs at a time; the default follows from the cores")
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "", "keep etcd's data below `DIR`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the summary as JSON")
}

func (f *childFlags) check(cmd *cobra.Command) error {
	switch {
	case f.parallel < 1 || f.parallel > mostParallel:
		return fmt.Errorf("--parallel is %d; give a number from 1 to %d", f.parallel, mostParallel)
	case cmd.Flags().Changed("for") && f.budget <= 0:
		return fmt.Errorf("--for is %v; give a time above zero, such as 10m", f.budget)
	case f.dataDir != "":
		return local.CheckDataDirs([]string{f.dataDir}, 1)
	}
	return nil
}

func (f *childFlags) folder(cmd *cobra.Command, name string) (string, error) {
	if cmd.Flags().Changed("out") {
		return f.out, resultdir.Use(f.out)
	}
	return resultdir.New(name)
}

var releaseLine = regexp.MustCompile(`(?m)^etcd Version: (\S+)`)

// findEtcd takes a path, a name in PATH, or the word for the embedded release.
func findEtcd(binary string) (etcd explore.Etcd, err error) {
	if binary == embeddedEtcd {
		return explore.Etcd{Release: etcdversion.Version}, nil
	}
	if err := local.CheckBinary(binary); err != nil {
		return etcd, err
	}
	if path, err := exec.LookPath(binary); err == nil {
		binary = path
	}
	if etcd.Path, err = filepath.Abs(binary); err != nil {
		return etcd, err
	}
	answer, err := exec.Command(etcd.Path, "--version").CombinedOutput()
	match := releaseLine.FindSubmatch(answer)
	if match == nil {
		return etcd, errors.Join(fmt.Errorf("%s does not say which release it is", binary), err)
	}
	etcd.Release = string(match[1])
	return etcd, nil
}

// children starts etcdbench run.
type children struct {
	// name is what this program was called as.
	name string
	etcd explore.Etcd
	// scratch is removed by close, with whatever a killed run has left there.
	scratch *local.Scratch
	// patience is how long a run may take beyond its load, and grace how long it gets
	// to wind up after that.
	patience, grace time.Duration
}

func (f *childFlags) children(etcd explore.Etcd) (*children, error) {
	if f.dataDir != "" {
		if err := os.MkdirAll(f.dataDir, 0o777); err != nil {
			return nil, err
		}
	}
	scratch, err := local.NewScratch(cmp.Or(f.dataDir, local.DefaultDataDir()), "runs")
	if err != nil {
		return nil, fmt.Errorf("there is no place for etcd's data: %w; give --data-dir a folder that you can write to", err)
	}
	return &children{name: os.Args[0], etcd: etcd, scratch: scratch, patience: 3 * time.Minute, grace: 20 * time.Second}, nil
}

func (c *children) close() { _ = c.scratch.Remove() }

// run is an explore.Runner.
func (c *children) run(ctx context.Context, source []byte, dir string) (*results.Result, error) {
	own, err := os.MkdirTemp(c.scratch.Path, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(own) }()
	file, log := filepath.Join(own, resultdir.ScenarioFile), filepath.Join(own, harnessLog)
	if err := errors.Join(os.WriteFile(file, source, 0o666), os.MkdirAll(dir, 0o777)); err != nil {
		return nil, err
	}
	code, err := c.await(ctx, file, dir, log)
	printed, _ := os.ReadFile(log) // There is none if it never started.
	result, unread := results.Load(dir)
	if err == nil && (unread != nil || code != codeOf(result.Outcome)) {
		err = errors.New(cmp.Or(complaint(string(printed)), fmt.Sprintf("the run ended with code %d", code)))
	}
	if err == nil {
		return result, nil
	}
	if !resultdir.Exists(filepath.Join(dir, resultdir.ScenarioFile)) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, resultdir.ScenarioFile), source, 0o666))
	}
	return result, errors.Join(err, os.WriteFile(filepath.Join(dir, harnessLog), printed, 0o666))
}

func codeOf(outcome results.Outcome) int {
	if exit, failed := errors.AsType[*exitError](exitFor(outcome, nil)); failed {
		return exit.code
	}
	return exitPass
}

// complaint is the line that best says why a run left no result.
func complaint(printed string) (last string) {
	for line := range strings.Lines(strings.TrimSpace(printed)) {
		if last = strings.TrimSpace(line); strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			break
		}
	}
	return last
}

// await runs the scenario file, and gives the exit code.
func (c *children) await(ctx context.Context, file, dir, log string) (code int, err error) {
	scenario, err := scenarios.Load(file)
	if err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	printed, err := os.Create(log)
	if err != nil {
		return 0, err
	}
	defer func() { _ = printed.Close() }()
	cmd := exec.Command(self, "run", file, "--json", "--out="+dir, "--data-dir="+filepath.Dir(file))
	if c.etcd.Path != "" {
		cmd.Args = append(cmd.Args, "--etcd="+c.etcd.Path)
	}
	cmd.Args[0], cmd.Stderr, cmd.Env = c.name, printed, append(os.Environ(), "GITHUB_STEP_SUMMARY=")
	// A terminal's interrupt must reach only us, or the run might end before we know why.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// A run outlives us if we are killed, and its data must stay until it has ended.
	cmd.ExtraFiles = []*os.File{c.scratch.Lock}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its state says how it ended.
		close(ended)
	}()
	select {
	case <-ended:
		return cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		c.stop(cmd.Process, ended, 2*echoTime)
		return 0, context.Cause(ctx)
	case <-time.After(scenario.Duration + c.patience):
		c.stop(cmd.Process, ended, c.grace)
		return 0, fmt.Errorf("the run had not ended %v after its load should have", c.patience)
	}
}

// stop gives a run some time to check what it has, then has it skip that, then has it
// print its goroutines, and then kills it.
func (c *children) stop(process *os.Process, ended <-chan struct{}, toCheck time.Duration) {
	for _, step := range []struct {
		signal syscall.Signal
		wait   time.Duration
	}{{syscall.SIGINT, toCheck}, {syscall.SIGINT, c.grace}, {syscall.SIGQUIT, c.grace / 4}, {syscall.SIGKILL, c.grace}} {
		_ = process.Signal(step.signal) // It may have just ended.
		select {
		case <-ended:
			return
		case <-time.After(step.wait):
		}
	}
}
