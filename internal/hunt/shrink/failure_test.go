package shrink

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/hunt/explore"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

func TestShrinkFindsTheBinaryOnlyIfItIsTheSameRelease(t *testing.T) {
	root := t.TempDir()
	binary, trial := filepath.Join(root, "etcd"), filepath.Join(root, "trial-1")
	testutil.Must(t, os.WriteFile(binary, []byte("#!/bin/sh\necho etcd Version: 3.5.999\n"), 0o700))
	testutil.Must(t, os.WriteFile(filepath.Join(root, explore.FileName), []byte(`{"etcd": {"path": "`+binary+`"}}`), 0o600))
	if etcd, err := EtcdOf(trial, &results.Cluster{Target: "binary", Version: "3.5.999"}); etcd.Path != binary {
		t.Errorf("it found %v: %v", etcd, err)
	}
	for _, target := range []string{"binary", "embedded"} {
		if _, err := EtcdOf(trial, &results.Cluster{Target: target, Version: "3.5.998"}); err == nil || !strings.Contains(err.Error(), "--etcd") {
			t.Errorf("for another release the error is %v", err)
		}
	}
}
