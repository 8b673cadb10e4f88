package compare

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/results"
)

// Load loads the runs in a directory. The path of one result.json will do.
func Load(path string) ([]Run, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		if info.Name() != "result.json" {
			return nil, fmt.Errorf("%s is not a folder; name a result folder, or a folder of them", path)
		}
		path = filepath.Dir(path)
	}
	runs, err := loadBelow(path, map[string]bool{})
	if err == nil && len(runs) == 0 {
		err = fmt.Errorf("%s holds no result.json at any depth; name a result folder, or a folder of them", path)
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
		return nil, fmt.Errorf("%s has a history but no result.json; remove the folder, or judge it with: etcdbench check --save %[1]s", dir)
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
