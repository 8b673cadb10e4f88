// Package hunt has what the searches for bugs in etcd share.
//
// Package explore runs scenarios that it draws at random, and package shrink cuts a failing one
// down. Both make many runs through a Runner, and both must tell whether two runs failed in the
// same way, though no two have the same keys, revisions or times. Symptoms answers that: it
// reduces a result to its violations, crashes and broken expectations, each with a signature from
// which all that differs between repeats is left out.
package hunt

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/version"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// A Runner runs the text of a scenario file, and saves the result in a directory that it
// makes. An error means that the harness failed; a result may still come with it.
// It returns soon after ctx ends, and may be called by several goroutines at once.
type Runner func(ctx context.Context, source []byte, dir string) (*results.Result, error)

// Etcd is what the members run.
type Etcd struct {
	Release string `json:"release"`
	// Path is absolute, and empty for the embedded release.
	Path string `json:"path,omitempty"`
}

// Embedded is the word for the embedded release, in place of a path.
const Embedded = "embedded"

// FindEtcd takes a path, a name in PATH, or Embedded.
func FindEtcd(binary string) (Etcd, error) {
	if binary == Embedded {
		return Etcd{Release: version.Version}, nil
	}
	if binary == "" {
		// Find would take it for the embedded one.
		return Etcd{}, etcdbin.Check(binary)
	}
	program, err := etcdbin.Find(binary, "--etcd")
	return Etcd{program.Release, program.Path}, err
}

// Flag is what a command line needs to run this etcd, with a space before it.
func (e Etcd) Flag() string {
	if e.Path == "" {
		return ""
	}
	return " --etcd " + words.ShellQuote(e.Path)
}

// Kind is a sort of failure.
type Kind string

// The kinds, the gravest first.
const (
	Violation   Kind = "violation"
	Crash       Kind = "crash"
	Expectation Kind = "expectation"
)

// A Symptom is one way in which a run failed.
type Symptom struct {
	Kind Kind `json:"kind"`
	// Signature is the same for repeats of one failure.
	Signature string `json:"signature"`
	// Property, Rule and Also are those of a violation.
	Property checker.Property   `json:"property,omitempty"`
	Rule     checker.Rule       `json:"rule,omitempty"`
	Also     []checker.Property `json:"also,omitempty"`
	// Metric is that of an expectation.
	Metric string `json:"metric,omitempty"`
	// Example is what one run said of it.
	Example string `json:"example"`
	// Member is the one that crashed, and Log what it wrote as it ended.
	Member string   `json:"member,omitempty"`
	Log    []string `json:"-"`
	// Where says where a crash was, if its words do not.
	Where string `json:"-"`
}

// ofStore is false for what can be wrong while all keys are right.
func (s Symptom) ofStore() bool {
	return s.Kind == Violation && s.Property != checker.Watch && s.Property != checker.Lease
}

// Repeats reports whether s may be taken for an earlier failure. Where the store has gone
// wrong, chance decides which call shows it first, so it is enough that the property breaks.
// So it is for a violation that was saved without a rule.
func (s Symptom) Repeats(earlier Symptom) bool {
	if earlier.ofStore() || earlier.Kind == Violation && earlier.Rule == "" {
		return s.Signature == earlier.Signature || s.Property == earlier.Property ||
			slices.Contains(s.Also, earlier.Property)
	}
	return s.Signature == earlier.Signature
}

// Is reports whether a reason of its run tells of this very failure.
func (s Symptom) Is(r results.Reason) bool {
	switch s.Kind {
	case Violation:
		return r.Code == results.ReasonViolation && r.Subject == string(s.Property)
	case Crash:
		return r.Code == results.ReasonCrash && r.Subject == s.Member
	}
	return r.Code == results.ReasonExpectation && r.Subject == s.Metric
}

// BrokenExpectation is the symptom of any broken bound on a metric.
func BrokenExpectation(metric, example string) Symptom {
	return Symptom{Kind: Expectation, Signature: "expectation: " + metric, Metric: metric, Example: example}
}

// Symptoms lists the failures of the run that is saved in dir, the gravest first. A nil result has none.
func Symptoms(r *results.Result, dir string) (found []Symptom) {
	if r == nil {
		return nil
	}
	all := slices.Concat(violations(r.Consistency.Violations), crashes(r, dir))
	// In a run that proves nothing, neither do its figures.
	if r.Outcome == results.Fail && len(all) == 0 {
		for _, e := range r.Expectations {
			if e.Verdict == results.Broken {
				all = append(all, BrokenExpectation(e.Metric, e.Summary))
			}
		}
	}
	for _, s := range all {
		if !slices.ContainsFunc(found, func(other Symptom) bool { return other.Signature == s.Signature }) {
			found = append(found, s)
		}
	}
	return found
}

// violations gives a store that has gone wrong one symptom. Every read, watch and lease of
// it may be wrong in turn, and which of them a run happens to notice says nothing of the cause.
func violations(all []checker.Violation) (found []Symptom) {
	var broken []checker.Property
	for _, v := range all {
		found = append(found, Symptom{
			Kind: Violation, Signature: string(v.Property) + ": " + cmp.Or(string(v.Rule), "any rule"),
			Property: v.Property, Rule: v.Rule, Also: v.Also, Example: v.Summary,
		})
		broken = slices.Concat(broken, []checker.Property{v.Property}, v.Also)
	}
	first := slices.IndexFunc(found, Symptom.ofStore)
	if first < 0 {
		return found
	}
	s := found[first]
	if slices.Contains(broken, checker.Convergence) {
		s.Signature = string(checker.Convergence) + ": the members hold different data"
	}
	s.Also = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(broken))), func(p checker.Property) bool { return p == s.Property })
	return []Symptom{s}
}

// Label names the properties that broke, or else the kind.
func (s Symptom) Label() string {
	names := []string{cmp.Or(string(s.Property), string(s.Kind))}
	for _, also := range s.Also {
		names = append(names, string(also))
	}
	return strings.Join(names, ", ")
}
