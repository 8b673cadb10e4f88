package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/cluster/guard"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

// guestFlags say what a run may do to a cluster that it did not make.
type guestFlags struct {
	disposable    bool
	quota, dbSize sizeFlag
	// earlier is shared by the copies of the flags, of which a sweep has one for each value.
	earlier *guard.Earlier
}

var guestFlagNames = []string{"disposable", "quota", "db-size"}

func (f *guestFlags) add(cmd *cobra.Command) {
	f.earlier = new(guard.Earlier)
	flags := cmd.Flags()
	flags.BoolVar(&f.disposable, "disposable", false,
		"the running cluster may be destroyed: send it any request, and go on while it suffers")
	flags.Var(&f.quota, "quota",
		"take `SIZE` for the quota of a running cluster's members that tell none, or a higher one")
	flags.Var(&f.dbSize, "db-size",
		"take `SIZE` for the database of a running cluster's members that do not tell its size")
}

// check must come before any refusal that suggests a --set, so that none leads to such a scenario.
func (f *guestFlags) check(s *scenarios.Scenario) error {
	if f.quota > 0 && f.dbSize > f.quota {
		return fmt.Errorf("--db-size is %s, which is more than the --quota of %s; check both", &f.dbSize, &f.quota)
	}
	if harm := f.earlier.Harm(); harm != nil {
		return fmt.Errorf("no further run was started: %w", harm)
	}
	var lines []string
	for _, w := range s.Workloads {
		if why := w.BeyondKubernetes(); why != "" && !f.disposable {
			lines = append(lines, fmt.Sprintf("the workload %q %s", w.Name, why))
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("%s\nuse a cluster that the run starts itself, with --etcd PATH for your release, "+
		"or add --disposable if the running one may be destroyed", strings.Join(lines, "\n"))
}

// guard gives that of one run of the whole scenario, which is one of shards if that is above one.
// mayDisarm says that this run does the scenario's faults, with --allow-maintenance.
func (f *guestFlags) guard(s *scenarios.Scenario, shards int, mayDisarm bool) *guard.Guard {
	var disarms int64
	for _, fault := range s.Faults {
		if mayDisarm && fault.Type == "disarm" {
			disarms += fault.Rounds(s.Duration)
		}
	}
	return guard.New(guard.Rules{
		Quota: int64(f.quota), DBSize: int64(f.dbSize), Loads: shards, Disarms: disarms,
		Tolerant: f.disposable || len(s.Faults) > 0, Earlier: f.earlier,
	})
}

// args gives the flags as another run takes them.
func (f *guestFlags) args() (args []string) {
	if f.disposable {
		args = append(args, "--disposable")
	}
	if f.quota > 0 {
		args = append(args, "--quota="+f.quota.String())
	}
	if f.dbSize > 0 {
		args = append(args, "--db-size="+f.dbSize.String())
	}
	return args
}

// A sizeFlag is zero if it is not given.
type sizeFlag units.Size

// leastSize is below that of an empty database, so a lower number has lost its unit.
const leastSize = 16 * units.KiB

func (s *sizeFlag) Set(text string) error {
	var size units.Size
	if bytes, err := strconv.ParseInt(text, 10, 64); err == nil {
		size = units.Size(bytes)
	} else if err := size.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	if size < leastSize {
		return errors.New("no database is that small; give a size with its unit, such as 512MiB")
	}
	*s = sizeFlag(size)
	return nil
}

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return units.Size(*s).String()
}

func (*sizeFlag) Type() string { return "size" }
