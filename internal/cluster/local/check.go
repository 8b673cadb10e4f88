package local

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// CheckOperations refuses the planned operations that the programs cannot do.
func CheckOperations(cfg Config) error {
	if err := errors.Join(checkLogLevel(cfg), checkReach(cfg)); err != nil {
		return err
	}
	if !cfg.Faults.Needs().Has(control.CanRestart) {
		return nil
	}
	_, err := planChanges(cfg)
	return err
}

// ChangesToNext says whether any fault uses Config.NextBinary.
func ChangesToNext(planned []faults.Spec) bool { return slices.ContainsFunc(planned, changesToNext) }

func changesToNext(fault faults.Spec) bool {
	change, _ := fault.Change()
	return change.Etcd == control.NextEtcd
}

// programs has the etcd that the members begin with, and the one that they may change to.
type programs map[control.Etcd]etcdbin.Program

// planChanges finds the programs, and checks the rolling restarts.
func planChanges(cfg Config) (programs, error) {
	first, err := etcdbin.Find(cfg.Binary, "--etcd")
	next, upgrade := first, slices.IndexFunc(cfg.Faults, changesToNext)
	if err == nil && upgrade >= 0 {
		next, err = etcdbin.Find(cfg.NextBinary, "--next-etcd")
	}
	if err != nil {
		return nil, err
	}
	if step := next.Minor - first.Minor; step < -1 || step > 1 {
		return nil, fmt.Errorf("the fault %q would go from etcd %s to %s, and etcd moves only one minor version at a time; give --next-etcd a release of 3.%d",
			cfg.Faults[upgrade].Name, first.Release, next.Release, first.Minor+cmp.Compare(step, 0))
	}
	if _, err := sharedFlags(cfg.Settings, next.Minor); err != nil {
		return nil, err
	}
	found := programs{control.FirstEtcd: first, control.NextEtcd: next}
	for _, fault := range cfg.Faults {
		// Flags that come with the next program need not suit the first. If a member goes
		// back with them, that round says so.
		change, _ := fault.Change()
		minor := cmp.Or(found[change.Etcd].Minor, max(first.Minor, next.Minor))
		if _, err := sharedFlags(scenarios.Cluster{Flags: change.Flags}, minor); err != nil {
			return nil, fmt.Errorf("the fault %q: %s", fault.Name, strings.ReplaceAll(err.Error(), "cluster.flags", "faults."+fault.Name+".flags"))
		}
	}
	return found, checkKeptFlags(cfg, found)
}

// checkKeptFlags refuses a change of binary after which a real member would not start.
func checkKeptFlags(cfg Config, found programs) error {
	var line tuning.CommandLine
	minor := found[control.FirstEtcd].Minor
	if err := line.Start(minor, cfg.Settings.Flags); err != nil {
		return err
	}
	inOrder := slices.SortedStableFunc(slices.Values(cfg.Faults), func(a, b faults.Spec) int { return cmp.Compare(a.At, b.At) })
	for _, fault := range inOrder {
		change, _ := fault.Change()
		minor = cmp.Or(found[change.Etcd].Minor, minor)
		if err := line.Start(minor, change.Flags); err != nil {
			return fmt.Errorf("the fault %q: %w, in cluster.flags or for this roll in faults.%[1]s.flags", fault.Name, err)
		}
	}
	return nil
}

// laterFlags gives the flags that rolling restarts will set.
func laterFlags(planned []faults.Spec) (flags []scenarios.Flag) {
	for _, fault := range planned {
		change, _ := fault.Change()
		flags = append(flags, change.Flags...)
	}
	return flags
}

// CheckDisks says whether this machine can do the disk faults that are planned.
func CheckDisks(cfg Config) error {
	var removals []string
	for _, fault := range cfg.Faults {
		if fault.Needs().Has(control.CanHoldDisks) {
			removals = append(removals, "--set faults."+fault.Name+"=null")
		}
	}
	if removals == nil {
		return nil
	}
	if err := volume.Check(); err != nil {
		return fmt.Errorf("disk faults cannot be done here: %w\n"+
			"they work on Linux 5.19 or later, in a virtual machine too; here, kill, pause, slow-cpu and the network faults work\n"+
			"to go without, add %s, and --set expect=null if the expectations count on them", err, strings.Join(removals, " "))
	}
	return nil
}

// checkLogLevel refuses flags that would hide the eventLines from a fault.
func checkLogLevel(cfg Config) error {
	i := slices.IndexFunc(cfg.Faults, func(f faults.Spec) bool { return f.Needs().Has(control.CanReadLogs) })
	for _, flag := range slices.Concat(cfg.Settings.Flags, laterFlags(cfg.Faults)) {
		if level := strings.ToLower(flag.Value); i >= 0 && flag.Name == "log-level" && level != "info" && level != "debug" {
			return fmt.Errorf("the fault %q reads the members' logs, and log-level %s hides what it looks for; remove that flag", cfg.Faults[i].Name, flag.Value)
		}
	}
	return nil
}

// checkReach refuses flags with which a fault would never outrun the log.
func checkReach(cfg Config) error {
	i := slices.IndexFunc(cfg.Faults, func(f faults.Spec) bool { return f.Needs().Has(control.CanFillRaftLog) })
	if i >= 0 && logReach(slices.Concat(shortenLog(cfg, 0), laterFlags(cfg.Faults))) > longestReach {
		return fmt.Errorf("the fault %q must outrun the raft log, and %s and %s add up to more than %d entries; lower them, or leave them out",
			cfg.Faults[i].Name, snapshotCountFlag, catchUpFlag, longestReach)
	}
	return nil
}
