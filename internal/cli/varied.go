package cli

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// variedFlags are those of a command that runs one scenario at several settings.
type variedFlags struct {
	scenario scenarioFlags
	target   targetFlags
	seed     uint64
	out      string
	json     bool
}

func (f *variedFlags) add(cmd *cobra.Command) {
	f.scenario.add(cmd)
	f.target.add(cmd)
	cmd.Flags().Uint64Var(&f.seed, "seed", 0, "plan the first round from the number `N`, and each further one from the next (default: the scenario's, or a new one)")
	cmd.Flags().StringVar(&f.out, "out", "", "save the runs below `DIR` (default etcdbench-results/NAME-TIME)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the answer as JSON")
}

// logIn asks for a missing password once, and not before each run.
func (f *variedFlags) logIn(cmd *cobra.Command) (err error) {
	if access := &f.target.access; cmd.Flags().Changed("endpoints") {
		access.user, access.password, err = access.login(cmd)
	}
	return err
}

func (f *variedFlags) firstSeed(cmd *cobra.Command, s *scenarios.Scenario) uint64 {
	switch {
	case cmd.Flags().Changed("seed"):
		return f.seed
	case s.Seed != nil:
		return *s.Seed
	}
	return newSeed()
}

// A setup is a scenario and a target at one choice of the varied settings.
type setup struct {
	scenario *scenarios.Scenario
	target   targetFlags
}

// fixedByOwner matches the settings that a running cluster does not take from a scenario.
var fixedByOwner = regexp.MustCompile(`^(etcd|data-dir|cluster\.(members|quota|flags|tls|preload)(\..*)?)$`)

// fixedByKind matches those that come from a kind cluster's file and image.
var fixedByKind = regexp.MustCompile(`^(etcd|data-dir|cluster\.(members|tls))$`)

// setup refuses all that can be seen to be wrong with the values without a cluster.
func (f *variedFlags) setup(cmd *cobra.Command, name string, paths, values []string) (s setup, err error) {
	s.target = f.target
	load := f.scenario
	load.overrides = slices.Clone(load.overrides)
	var varied []string
	for i, path := range paths {
		value := values[i]
		varied = append(varied, path+"="+value)
		switch {
		case path == "seed":
			return s, errors.New("--vary cannot take seed; use --repeat, which gives each round a seed of its own")
		case cmd.Flags().Changed("endpoints") && fixedByOwner.MatchString(path):
			return s, fmt.Errorf("--vary %s has no effect on the running cluster of --endpoints; keep one", path)
		case cmd.Flags().Changed("kind-cluster") && (fixedByOwner.MatchString(path) || path == "cluster.compaction"):
			return s, fmt.Errorf("--vary %s has no effect on the running cluster of --kind-cluster; keep one", path)
		case onKind(cmd) && fixedByKind.MatchString(path):
			return s, fmt.Errorf("--vary %s has no effect on a kind cluster; keep one", path)
		case (path == "etcd" || path == "data-dir") && cmd.Flags().Changed(path):
			return s, fmt.Errorf("--vary and --%s both set it; keep one", path)
		case path == "data-dir":
			s.target.dataDirs = []string{value}
		case path != "etcd" && value == "null" && lacks(load, name, path):
		case path != "etcd":
			load.overrides = append(load.overrides, path+"="+value)
		case value != "embedded":
			s.target.etcd = value
			if err := local.CheckBinary(value); err != nil {
				return s, err
			}
		}
	}
	if s.scenario, err = load.load(name); err != nil {
		// The loader takes every override for a --set.
		text := err.Error()
		for _, override := range varied {
			text = strings.ReplaceAll(text, "--set "+override, "--vary "+override)
		}
		return s, errors.New(text)
	}
	if _, err := s.target.choose(cmd, s.scenario); err != nil {
		return s, fmt.Errorf("with %s: %w", strings.Join(varied, " "), err)
	}
	return s, nil
}

// lacks says whether the scenario is without a setting already, so that null has nothing
// to remove. To --set that is a slip, but a sweep's other values show that the path is sound.
func lacks(load scenarioFlags, name, path string) bool {
	with := func(overrides ...string) (*scenarios.Scenario, error) {
		changed := load
		changed.overrides = slices.Concat(load.overrides, overrides)
		return changed.load(name)
	}
	if _, err := with(path + "=null"); err == nil {
		return false
	}
	plain, plainErr := with()
	removed, removedErr := with(path+"={}", path+"=null")
	return plainErr == nil && removedErr == nil && reflect.DeepEqual(plain, removed)
}

// run makes one run, and says in a line how it ended.
func (s setup) run(in *session, seed uint64, dir, label string) (*results.Result, error) {
	scenario := *s.scenario
	scenario.Seed = &seed
	on, err := s.target.choose(in.cmd, &scenario)
	if err != nil {
		return nil, err
	}
	result, err := in.run(&scenario, on, dir)
	if result != nil {
		in.say(label + ": " + inALine(result))
	}
	return result, err
}

func inALine(r *results.Result) string {
	line := string(r.Outcome)
	broken := slices.IndexFunc(r.Expectations, func(e results.Expectation) bool { return e.Verdict == results.Broken })
	switch {
	case len(r.ReasonDetails) == 0:
	case r.ReasonDetails[0].Code == results.ReasonExpectation && broken >= 0:
		line += ": " + r.Expectations[broken].Summary
	default:
		line += ": " + r.ReasonDetails[0].Summary
	}
	if limit := r.OwnLimit(); limit != nil {
		line += fmt.Sprintf(" (%s)", limit.ID)
	}
	return line
}
