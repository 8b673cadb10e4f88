package judge

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/results"
)

// FileAgain is File, but takes the verdict from the saved result, which may be nil, if checking
// again could only give the same: this very build found no violation in these very bytes. A
// violation is checked again, since result.json lacks its picture. The figures are always made anew.
func FileAgain(ctx context.Context, file string, saved *results.Result) (*results.Result, error) {
	known := headStarts{}
	for path := file; saved != nil; saved = saved.Events {
		if saved.CheckDigest != "" && saved.CheckDigest == checkDigest(fingerprint(path), saved.Consistency) {
			known[path] = headStart{report: &saved.Consistency}
		}
		path = filepath.Join(filepath.Dir(path), resultdir.Events, history.FileName)
	}
	return fileKnowing(ctx, file, known)
}

// checkDigest ties a report to this build and to the fingerprint of a history. It is empty if
// the report cannot stand in for a check. It guards against accidents, and not against forgery.
func checkDigest(ofHistory string, report checker.Report) string {
	text, err := json.Marshal(report)
	if err != nil || report.Verdict != checker.OK || len(report.Violations) > 0 || ofHistory == "" || build() == "" {
		return ""
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(build()+ofHistory+string(text)))
}

// fingerprint is empty for a file that cannot be read, and leaves the error to its next reader.
func fingerprint(path string) string {
	digest, _ := history.Digest(path)
	return digest
}

// build tells this program from any other, or is empty. Its version would not, since all builds of
// a changed checkout have the same. The start of its file has Go's build ID, a hash of all its code.
var build = sync.OnceValue(func() string {
	// That is the running program, even if its file has been replaced since.
	own := programAt("/proc/self/exe")
	if path, err := os.Executable(); own == "" && err == nil {
		own = programAt(path)
	}
	if info, found := debug.ReadBuildInfo(); found && own != "" {
		return own + info.Main.Version
	}
	return own
})

// programAt covers a file's size and its start. It is empty if that cannot be read.
func programAt(path string) string {
	const start = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	hash := xxhash.New()
	if _, err := io.Copy(hash, io.LimitReader(file, start)); err != nil {
		return ""
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d %x\n", size, hash.Sum64())
}
