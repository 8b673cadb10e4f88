package sweep

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/experiment"
	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/scenarios"
)

// baselineRepeat is the fewest rounds that a sweep with a baseline makes by default.
const baselineRepeat = 5

// Prepared is a sweep that has passed every check that needs no cluster.
type Prepared struct {
	Plan
	given   Given
	setups  []experiment.Setup
	labels  []string
	columns []Column
	// pairs, options and runsNeeded are set only with a baseline.
	pairs      []Pair
	options    compare.Options
	runsNeeded int
}

// Prepare sets up each combination. columns are as Columns takes them, and a repeat of zero is the default.
func Prepare(ctx context.Context, subject *experiment.Subject, axes []Axis, columns []string, repeat int) (_ *Prepared, err error) {
	p := &Prepared{Plan: Plan{Axes: axes, Repeat: max(repeat, 1)}, given: Given{Seed: subject.Target.Given("seed"), Repeat: repeat > 0}}
	var saved [][]string
	if dir := subject.Target.Out; dir != "" && takesBuiltInExpectations(subject, paths(axes)) {
		saved = savedScenarios(dir, axes)
	}
	var loaded []*scenarios.Scenario
	for i, values := range Combine(axes) {
		s, err := subject.At(ctx, paths(axes), values)
		if err != nil {
			return nil, err
		}
		keepExpectations(s.Scenario, saved, i)
		sum, err := fingerprint(s)
		if err != nil {
			return nil, err
		}
		p.Setups = append(p.Setups, sum)
		p.Defaults = append(p.Defaults, len(s.Scenario.OwnExpectations()) < len(s.Scenario.Expect))
		p.setups = append(p.setups, s)
		p.labels = append(p.labels, values.Label(axes))
		loaded = append(loaded, s.Scenario)
	}
	if p.Binaries, err = binariesOf(p.setups); err != nil {
		return nil, err
	}
	p.Scenario, p.Seed = loaded[0].Name, subject.FirstSeed(loaded[0])
	p.columns, err = Columns(loaded, columns)
	return p, err
}

// Compare lets comparisons with a baseline decide the outcome.
func (p *Prepared) Compare(pairs []Pair, options compare.Options) {
	// The comparisons share one chance of a false alarm.
	options.Alpha /= float64(len(pairs))
	p.pairs, p.options = pairs, options
	if slices.ContainsFunc(p.setups, func(s experiment.Setup) bool { return s.Scenario.Cluster.Events != nil }) {
		// Each metric gates on both clusters.
		options.Alpha /= 2
	}
	p.runsNeeded = compare.Compare(nil, nil, options).RunsNeeded
	if !p.given.Repeat {
		p.Repeat = max(baselineRepeat, p.runsNeeded)
	}
}

// takesBuiltInExpectations says whether they are etcdbench's, which another release may
// have changed, and not the user's.
func takesBuiltInExpectations(subject *experiment.Subject, varied []string) bool {
	return !resultdir.Exists(subject.Name) && !slices.ContainsFunc(slices.Concat(subject.Overrides, varied), func(path string) bool {
		return strings.HasPrefix(path, "expect")
	})
}

// keepExpectations takes those of a saved run: of this combination or, if it has none yet, of another.
func keepExpectations(s *scenarios.Scenario, saved [][]string, combination int) {
	if saved == nil {
		return
	}
	for _, file := range slices.Concat(saved[combination], slices.Concat(saved...)) {
		// A run that was cut may have left half a file.
		if earlier, err := scenarios.Load(file); err == nil {
			s.Expect = earlier.Expect
			return
		}
	}
}

// binariesOf lets a sweep that goes on see that a program was replaced since it began.
func binariesOf(setups []experiment.Setup) (binaries []Binary, err error) {
	for _, s := range setups {
		for _, name := range []string{s.Target.Etcd, s.Target.NextEtcd, s.Target.APIServer} {
			if name == "" || slices.ContainsFunc(binaries, func(b Binary) bool { return b.Path == name }) {
				continue
			}
			sum, err := programChecksum(name)
			if err != nil {
				return nil, fmt.Errorf("the program %s cannot be read: %w", name, err)
			}
			binaries = append(binaries, Binary{Path: name, SHA256: sum})
		}
	}
	return binaries, nil
}

func programChecksum(name string) (string, error) {
	if onPath, err := exec.LookPath(name); err == nil {
		name = onPath
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// fingerprint covers all that a run depends on, but for its seed.
func fingerprint(s experiment.Setup) (string, error) {
	unseeded := *s.Scenario
	unseeded.Seed = nil
	// A folder may have been begun without the default expectations; its plan says so.
	unseeded.Expect = s.Scenario.OwnExpectations()
	text, err := unseeded.Marshal()
	text = bytes.TrimSuffix(text, []byte("expect: []\n"))
	t := s.Target
	text = fmt.Appendf(text, "%q %q %q %q %t", t.Etcd, t.NextEtcd, t.DataDirs, t.Access.Endpoints, t.Maintenance)
	// Any other sweep keeps the fingerprint that its folder has.
	if t.Kind+t.KindCluster != "" {
		text = fmt.Appendf(text, " %q %q %q", t.Kind, t.KindCluster, t.KindImage)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12]), err
}

// dropDefaults takes the default expectations from the set-ups that were saved without them.
func (p *Prepared) dropDefaults(saved Plan) (dropped bool) {
	for i, s := range p.setups {
		if p.HasDefaults(i) && !saved.HasDefaults(i) {
			s.Scenario.Expect, dropped = s.Scenario.OwnExpectations(), true
		}
	}
	return dropped
}
