package cli

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/cluster/local/datadir"
	"github.com/etcdbench/etcdbench/internal/run/child"
)

// childFlags are those of a command that makes many runs, each in a process of its own.
type childFlags struct {
	etcd, dataDir string
	parallel      int
	budget        time.Duration
	json          bool
}

const mostParallel = 256

func (f *childFlags) add(cmd *cobra.Command) {
	// Runs mostly wait, so there can be more of them than of cores.
	cmd.Flags().IntVar(&f.parallel, "parallel", min(runtime.GOMAXPROCS(0)/2+2, 16), "make `N` runs at a time; the default follows from the cores")
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "", "keep etcd's data below `DIR`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the summary as JSON")
}

func (f *childFlags) check(cmd *cobra.Command) error {
	switch err := checkCount(cmd, "parallel", f.parallel, mostParallel); {
	case err != nil:
		return err
	case cmd.Flags().Changed("for") && f.budget <= 0:
		return fmt.Errorf("--for is %v; give a time above zero, such as 10m", f.budget)
	case f.dataDir != "":
		return datadir.Check([]string{f.dataDir}, 1)
	}
	return nil
}

// supervise must be followed by Close.
func (f *childFlags) supervise(etcd string) (*child.Supervisor, error) {
	s := &child.Supervisor{
		Name: os.Args[0], Etcd: etcd, ExitCode: codeOf, SignalGap: echoTime, Timeout: 3 * time.Minute, Grace: 20 * time.Second,
	}
	return s, s.Open(f.dataDir)
}
