package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/etcdbench/etcdbench/internal/cluster/local/datadir"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/internal/run/child"
)

// childFlags are those of a command that makes many runs, each in a process of its own.
type childFlags struct {
	etcd, dataDir string
	parallel      int
	budget        time.Duration
	json          bool
}

const (
	mostParallel = 256
	// embeddedEtcd is the word for the embedded release, in place of a path.
	embeddedEtcd = "embedded"
)

func (f *childFlags) add(cmd *cobra.Command) {
	// Runs mostly wait, so there can be more of them than of cores.
	cmd.Flags().IntVar(&f.parallel, "parallel", min(runtime.GOMAXPROCS(0)/2+2, 16), "make `N` runs at a time; the default follows from the cores")
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "", "keep etcd's data below `DIR`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the summary as JSON")
}

func (f *childFlags) check(cmd *cobra.Command) error {
	switch err := checkCount("parallel", f.parallel, mostParallel); {
	case err != nil:
		return err
	case cmd.Flags().Changed("for") && f.budget <= 0:
		return fmt.Errorf("--for is %v; give a time above zero, such as 10m", f.budget)
	case f.dataDir != "":
		return datadir.Check([]string{f.dataDir}, 1)
	}
	return nil
}

var releaseLine = regexp.MustCompile(`(?m)^etcd Version: (\S+)`)

// findEtcd takes a path, a name in PATH, or the word for the embedded release.
func findEtcd(binary string) (etcd hunt.Etcd, err error) {
	if binary == embeddedEtcd {
		return hunt.Etcd{Release: etcdversion.Version}, nil
	}
	if err := etcdbin.Check(binary); err != nil {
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

// supervise must be followed by Close.
func (f *childFlags) supervise(etcd string) (*child.Supervisor, error) {
	s := &child.Supervisor{
		Name: os.Args[0], Etcd: etcd, ExitCode: codeOf, SignalGap: echoTime, Timeout: 3 * time.Minute, Grace: 20 * time.Second,
	}
	return s, s.Open(f.dataDir)
}
