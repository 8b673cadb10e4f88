package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// resultsRoot holds the result folders that the user does not name.
const resultsRoot = "etcdbench-results"

// UseFolder makes a result folder that the user named. It may exist, if empty.
func UseFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("the result folder cannot be made: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("the result folder cannot be read: %w", err)
	}
	if len(entries) > 0 {
		return fmt.Errorf("the result folder %s is not empty, and nothing in it will be overwritten; name a new or empty one", dir)
	}
	probe, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return fmt.Errorf("the result folder %s cannot be written: %w", dir, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_-]+`)

// FolderName is the part of a scenario's name that a folder can have.
func FolderName(scenario string) string {
	name := []rune(unsafeInName.ReplaceAllString(scenario, "-"))
	return string(name[:min(len(name), 48)])
}

// NewFolder makes a result folder that no other run has.
func NewFolder(scenario string, now time.Time) (string, error) {
	base := filepath.Join(resultsRoot, FolderName(scenario)+now.Format("-20060102-150405"))
	err := os.MkdirAll(resultsRoot, 0o777)
	for dir, n := base, 2; err == nil; dir, n = fmt.Sprintf("%s-%d", base, n), n+1 {
		if err = os.Mkdir(dir, 0o777); err == nil {
			return dir, nil
		} else if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return "", fmt.Errorf("the result folder cannot be made: %w; name another with --out", err)
}
