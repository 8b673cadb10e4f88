package compare

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/results"
)

// Run is a result, and what else is known of it.
type Run struct {
	Result *results.Result
	// Dir names it in messages. Settings is nil without a scenario file.
	Dir      string
	Settings []Setting
}

func (r Run) String() string { return r.Dir }

// same knows a run in a copy of its directory too: no two start in one nanosecond.
func (r Run) same(other Run) bool {
	a, b := r.Result, other.Result
	return a == b || (!a.Started.IsZero() && a.Started.Equal(b.Started) && a.Seed == b.Seed && a.Scenario == b.Scenario && (a.Merge == nil) == (b.Merge == nil))
}

func (r Run) firstReason() string {
	if len(r.Result.Reasons) == 0 {
		return ""
	}
	return ": " + r.Result.Reasons[0]
}

// A pair holds the samples of one scenario.
type pair struct {
	name, variant string
	before, after []Run
	// oldLeftOut and newLeftOut count the runs that are no samples.
	oldLeftOut, newLeftOut int
	// oldShared and newShared count those of them that the other side has too.
	oldShared, newShared int
}

func (p *pair) title() string { return title(p.name, p.variant) }

// overlap says why a side is empty, if the other side has all its runs.
func (p *pair) overlap() string {
	allOld := len(p.before) == 0 && p.oldShared > 0 && p.oldShared == p.oldLeftOut
	allNew := len(p.after) == 0 && p.newShared > 0 && p.newShared == p.newLeftOut
	switch {
	case allOld && allNew:
		return "the old and the new runs are the same runs"
	case allOld:
		return "every old run is among the new ones too"
	case allNew:
		return "every new run is among the old ones too"
	}
	return ""
}

// pair sorts the runs that are evidence by scenario and variant. Sides that hold one
// scenario each are a pair whatever the names, since that may be the very question.
func (c *Comparison) pair(before, after []Run, why *reasons) []*pair {
	single := oneScenario(before) && oneScenario(after)
	var pairs []*pair
	of := func(run Run) *pair {
		r := run.Result
		i := slices.IndexFunc(pairs, func(p *pair) bool { return single || (p.name == r.Scenario && p.variant == r.Variant) })
		if i < 0 {
			i, pairs = len(pairs), append(pairs, &pair{name: r.Scenario, variant: r.Variant})
		}
		return pairs[i]
	}
	for i, run := range after {
		switch run.Result.Outcome {
		case results.Violation:
			why.add(results.Violation, fmt.Sprintf("the new run %s had a violation%s", run, run.firstReason()))
		case results.Inconclusive:
			why.doubt(fmt.Sprintf("the new run %s is inconclusive%s", run, run.firstReason()))
		case results.Pass, results.Fail:
		}
		if p := of(run); c.admit("new", run, after[:i], before) {
			p.after = append(p.after, run)
		} else {
			p.newLeftOut++
			p.newShared += min(count(before, run.same), 1)
		}
	}
	for i, run := range before {
		if p := of(run); c.admit("old", run, before[:i], after) {
			p.before = append(p.before, run)
		} else {
			p.oldLeftOut++
			p.oldShared += min(count(after, run.same), 1)
		}
	}
	// A cluster can lose a member with no change in any metric that gates.
	died := func(run Run) bool { return run.Result.HadDeath() }
	for _, p := range pairs {
		if i := slices.IndexFunc(p.after, died); i >= 0 && !slices.ContainsFunc(p.before, died) {
			why.add(results.Fail, fmt.Sprintf("the new run %s lost a member, and no old run did%s", p.after[i], p.after[i].firstReason()))
		}
	}
	return pairs
}

func oneScenario(runs []Run) bool {
	return !slices.ContainsFunc(runs, func(r Run) bool {
		return r.Result.Scenario != runs[0].Result.Scenario || r.Result.Variant != runs[0].Result.Variant
	})
}

// admit says whether a run is a sample, and notes what is wrong with it.
func (c *Comparison) admit(side string, run Run, earlier, opposite []Run) bool {
	note := func(text string) { c.Notes = append(c.Notes, fmt.Sprintf("The %s run %s %s", side, run, text)) }
	switch outcome := run.Result.Outcome; {
	case run.Result.Shard != nil && run.Result.Shard.Count > 1:
		note("is only one shard of a load, and is left out; compare what etcdbench merge makes of them")
	case slices.ContainsFunc(earlier, run.same):
		note("is a copy of another, and is left out")
	case slices.ContainsFunc(opposite, run.same):
		note("is on both sides, and is left out")
	case !run.Result.RanAsPlanned():
		note("is inconclusive, and is left out" + run.firstReason())
	case outcome == results.Inconclusive:
		note("is inconclusive, and still counts" + run.firstReason())
		return true
	case outcome == results.Fail:
		note("failed, and still counts" + run.firstReason())
		return true
	case outcome == results.Violation && side == "old":
		note("had a violation, and still counts" + run.firstReason())
		return true
	default:
		return true
	}
	return false
}

// starved says whether the machine or the harness was short of CPU. A workload's own
// queue is left out, since a slower etcd lengthens it too.
func (r Run) starved() bool {
	limit := r.Result.OwnLimit()
	return limit != nil && limit.ID.Starved()
}

func starved(runs []Run) share { return share{count(runs, Run.starved), len(runs)} }

func caveats(side string, runs []Run) []string {
	notes := []string{}
	closed := count(runs, func(r Run) bool {
		return slices.ContainsFunc(r.Result.Workloads, func(w results.Workload) bool { return w.Clients > 0 })
	})
	if closed > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d %s runs had a closed loop, whose latency hides stalls; "+
			"go by throughput",
			closed, len(runs), side))
	}
	limited := func(r Run) bool { return r.Result.OwnLimit() != nil }
	if i := slices.IndexFunc(runs, limited); i >= 0 {
		limit := runs[i].Result.OwnLimit()
		notes = append(notes, fmt.Sprintf("In %d of %d %s runs the limit was not etcd (%s): %s",
			count(runs, limited), len(runs), side, limit.ID, limit.Summary))
	}
	return notes
}

// Load loads the runs in a directory. The path of one result.json will do.
func Load(path string) ([]Run, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		if info.Name() != "result.json" {
			return nil, fmt.Errorf("%s is not a directory; name a result directory, or a directory of them", path)
		}
		path = filepath.Dir(path)
	}
	runs, err := loadBelow(path, map[string]bool{})
	if err == nil && len(runs) == 0 {
		err = fmt.Errorf("%s holds no result.json at any depth; name a result directory, or a directory of them", path)
	}
	return runs, err
}

// loadBelow follows links, so a side may be put together from runs that lie elsewhere.
func loadBelow(dir string, visited map[string]bool) ([]Run, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || visited[resolved] {
		return nil, err
	}
	visited[resolved] = true
	if _, err := os.Lstat(filepath.Join(dir, "result.json")); err == nil {
		run, err := LoadRun(dir)
		return []Run{run}, err
	}
	if resultdir.Exists(filepath.Join(dir, history.FileName)) {
		// To skip it would hide a run that crashed.
		return nil, fmt.Errorf("%s has a history but no result.json; remove the directory, or judge it with: etcdbench check --save %[1]s", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", dir, errors.Unwrap(err))
	}
	var runs []Run
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
		} else if !info.IsDir() {
			continue
		}
		below, err := loadBelow(path, visited)
		if err != nil {
			return nil, err
		}
		runs = append(runs, below...)
	}
	return runs, nil
}

// LoadRun loads one result directory.
func LoadRun(dir string) (run Run, err error) {
	run.Dir = dir
	if run.Result, err = results.Load(dir); err != nil {
		return run, err
	}
	path := filepath.Join(dir, resultdir.ScenarioFile)
	scenario, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A baseline may be kept as its result.json alone.
		return run, nil
	} else if err == nil {
		run.Settings, err = parseSettings(scenario)
	}
	if err != nil {
		return run, fmt.Errorf("%s cannot be read as a scenario: %w", path, err)
	}
	return run, nil
}
