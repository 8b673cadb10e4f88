package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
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

// mentionOtherOutcome says why a folder's result, which may be nil, has another outcome
// than its history gives now.
func mentionOtherOutcome(cmd *cobra.Command, saved, judged *results.Result, dir string) {
	if saved == nil || saved.Outcome == judged.Outcome {
		return
	}
	why := fmt.Sprintf("it was judged by the rules of etcdbench %s, or from another history", words.Printable(saved.Tool))
	if saved.Consistency.Verdict == checker.Unknown && len(saved.Consistency.Properties) == 0 {
		why = "the run was interrupted before its check had finished"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "result.json says %s, since %s. The history gives %s; etcdbench check --save %s stores that.\n",
		saved.Outcome, why, judged.Outcome, words.ShellQuote(dir))
}
