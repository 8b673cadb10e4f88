package report

import (
	"fmt"
	"slices"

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
	has := func(kind string) bool {
		return slices.ContainsFunc(r.Faults, func(f results.Fault) bool { return f.Type == kind })
	}
	switch c := r.Cluster; {
	case c == nil:
		advice = append(advice, "No cluster came up, so its flags are not known. Add any --etcd, --data-dir, --kind or --endpoints that the run had.")
	case c.Target == "external":
		command += " --endpoints URL,..."
		advice = append(advice, "Add the cluster's TLS and login flags, and any --prefix or --allow-maintenance that the run had.")
	case c.Target == "kind":
		command += " --kind NAME_OR_FILE"
		advice = append(advice, "The cluster had "+words.Count(len(c.Members), "control plane")+". Add any --kind-image that the run had.")
	default:
		if c.Target == "binary" {
			command += " --etcd PATH"
			advice = append(advice, "PATH is a binary of etcd "+c.Version+".")
		}
		advice = append(advice, "If the run had --data-dir, add it to test the same disk.")
		if has("rolling-restart") {
			advice = append(advice, "If it upgraded with --next-etcd, add that too.")
		}
	}
	if c := r.ControlPlane; c != nil && !c.Controllers {
		command += " --kube-apiserver FILE"
		advice = append(advice, "FILE is a binary of kube-apiserver "+c.Version+".")
	}
	if has("external") {
		command += " --allow-exec"
		advice = append(advice, "The scenario runs shell commands as you, so read it first.")
	}
	return command, advice
}
