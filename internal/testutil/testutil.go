// Package testutil has the helpers that the tests of several packages share: checks of
// errors, files, waits for a condition, and what a test needs of the machine. It imports
// nothing else of etcdbench, so the tests of any package may use it. No source does.
package testutil

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Must ends the test at an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WantError fails the test unless err has that text in it.
func WantError(tb testing.TB, err error, part string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		tb.Errorf("got the error %.500v, want one with %q", err, part)
	}
}

// WriteFile returns the path.
func WriteFile(tb testing.TB, path, text string) string {
	tb.Helper()
	Must(tb, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Eventually waits for a condition. Its limit only ends a test that would hang.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// NeedsEtcd skips a test that starts members, under -short.
func NeedsEtcd(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("starts etcd")
	}
}

// Exhaustive skips, under -short, a test that tries thousands of cases in one goroutine. The
// race detector would take minutes over it, and could find nothing.
func Exhaustive(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("tries thousands of cases")
	}
}

// StockEtcds lists the binaries in ETCDBENCH_TEST_ETCD, and skips the test if there is none.
func StockEtcds(tb testing.TB) []string {
	tb.Helper()
	binaries := filepath.SplitList(os.Getenv("ETCDBENCH_TEST_ETCD"))
	if len(binaries) == 0 {
		tb.Skip("ETCDBENCH_TEST_ETCD lists no etcd binary")
	}
	return binaries
}

// KubeAPIServer gives ETCDBENCH_TEST_KUBE_APISERVER, and skips the test if that is not set.
func KubeAPIServer(tb testing.TB) string {
	tb.Helper()
	NeedsEtcd(tb)
	path := os.Getenv("ETCDBENCH_TEST_KUBE_APISERVER")
	if path == "" {
		tb.Skip("ETCDBENCH_TEST_KUBE_APISERVER names no kube-apiserver")
	}
	return path
}
