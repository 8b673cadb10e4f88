package local

import (
	"errors"
	"fmt"
	"os"
)

// program is what the members run.
type program struct {
	// target is the kind of cluster, for history.Cluster.
	target string
	path   string
	// args come before etcd's flags.
	args []string
	// needsTether is set if the kernel alone would let etcd outlive the harness.
	needsTether bool
}

func findProgram(binary string) (program, error) {
	if binary != "" {
		return program{}, errors.New("stock binaries are not supported")
	}
	path, err := os.Executable()
	if err != nil {
		return program{}, fmt.Errorf("finding this program's own file: %w", err)
	}
	return program{target: "embedded", path: path, args: []string{memberFlag}, needsTether: !kernelKillsOrphans}, nil
}
