package shrink

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/internal/hunt/explore"
	"github.com/etcdbench/etcdbench/results"
)

// EtcdOf finds the release that a result folder was run on.
func EtcdOf(dir string, ran *results.Cluster) (hunt.Etcd, error) {
	if ran == nil {
		return hunt.Etcd{}, fmt.Errorf("the run in %s does not say which etcd it had; give --etcd a binary, or embedded", dir)
	}
	binaries := []string{hunt.Embedded}
	if ran.Target != hunt.Embedded {
		binaries = []string{binaryBeside(dir, explore.FileName), binaryBeside(dir, FileName), "etcd"}
	}
	for _, binary := range binaries {
		if etcd, err := hunt.FindEtcd(binary); err == nil && etcd.Release == ran.Version {
			return etcd, nil
		}
	}
	return hunt.Etcd{}, fmt.Errorf("the run in %s was on etcd %s, and that binary cannot be found; name it with --etcd PATH, or give --etcd embedded to try that release", dir, ran.Version)
}

// binaryBeside is the binary in the summary of the command that saved a result folder, if any.
func binaryBeside(dir, summary string) string {
	var saved struct {
		Etcd hunt.Etcd `json:"etcd"`
	}
	text, err := os.ReadFile(filepath.Join(dir, "..", summary))
	if err != nil || json.Unmarshal(text, &saved) != nil || !filepath.IsAbs(saved.Etcd.Path) {
		return ""
	}
	return saved.Etcd.Path
}
