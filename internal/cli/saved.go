package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/etcdbench/etcdbench/history"
)

// savedHistory finds the history of a result folder. The file's own path will do.
func savedHistory(path string) (file string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return path, nil
	}
	file = filepath.Join(path, history.FileName)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has no %s; name the folder of one run, such as etcdbench-results/NAME-TIME", path, history.FileName)
	}
	return file, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
