package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

// stockBinaries skips the test if there are none.
func stockBinaries(t *testing.T) []string {
	t.Helper()
	binaries := filepath.SplitList(os.Getenv("ETCDBENCH_TEST_ETCD"))
	if len(binaries) == 0 {
		t.Skip("ETCDBENCH_TEST_ETCD lists no etcd binary")
	}
	return binaries
}

func TestQuickstartOnStockBinaries(t *testing.T) {
	for _, binary := range stockBinaries(t) {
		t.Run(filepath.Base(binary), func(t *testing.T) {
			said, err := exec.CommandContext(t.Context(), binary, "--version").Output()
			testutil.Must(t, err)
			result, _ := runToPass(t, "quickstart", "--etcd", binary)
			if !strings.Contains(string(said), "etcd Version: "+result.Cluster.Version+"\n") {
				t.Errorf("the result names etcd %s, and the binary says:\n%s", result.Cluster.Version, said)
			}
		})
	}
}
