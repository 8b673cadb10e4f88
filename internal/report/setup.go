package report

import (
	"fmt"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/target"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

func describeSetUp(r *results.Result) string {
	text := r.Started.UTC().Format("2006-01-02 15:04:05 UTC")
	if c := r.Cluster; c != nil {
		text += fmt.Sprintf(", on %s of etcd %s (%s)", words.Count(len(c.Members), "member"), c.Version, c.Target)
	}
	if c := r.ControlPlane; c != nil {
		text += fmt.Sprintf(" under %s of Kubernetes %s", words.Count(len(c.Servers), "API server"), c.Version)
	}
	if w := r.Window; w != nil {
		text += ", measured for " + elapsed(w.End-w.Start)
		if w.Start > 0 {
			text += " after " + elapsed(w.Start) + " of warm-up"
		}
	}
	text += fmt.Sprintf(", seed %d.", r.Seed)
	if m := r.Merge; m != nil {
		text += fmt.Sprintf(" Merged from %d of its %d shards.", len(m.Shards), m.Count)
	}
	if s := r.Shard; s != nil && s.Count > 1 {
		text += fmt.Sprintf(" This is only shard %d/%d, and any expectations are judged by etcdbench merge.", s.Index, s.Count)
	}
	return text
}

// rerun gives the command that repeats a run, and advice on the flags that a scenario
// does not hold.
func rerun(r *results.Result) (command string, advice []string) {
	command = "etcdbench run scenario.yaml"
	var upgrades, runsCommands bool
	for _, f := range r.Faults {
		traits := faults.TraitsOf(f.Type)
		upgrades = upgrades || traits.MayChangeEtcd
		runsCommands = runsCommands || traits.MayRunCommands
	}
	if c := r.Cluster; c != nil {
		var flags string
		flags, advice = target.Rerun(target.Past{Target: c.Target, Version: c.Version, Members: len(c.Members), Upgrades: upgrades})
		command += flags
	} else {
		advice = []string{"No cluster came up, so its flags are not known. Add any --etcd, --data-dir, --kind or --endpoints that the run had."}
	}
	if c := r.ControlPlane; c != nil && !c.Controllers {
		command += " --kube-apiserver FILE"
		advice = append(advice, "FILE is a binary of kube-apiserver "+c.Version+".")
	}
	if runsCommands {
		command += " --allow-exec"
		advice = append(advice, "The scenario runs shell commands as you, so read it first.")
	}
	return command, advice
}
