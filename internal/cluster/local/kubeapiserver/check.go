package kubeapiserver

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

// WhereToGet fits into a sentence.
const WhereToGet = "kube-apiserver is among the server binaries at https://kubernetes.io/releases/download/, and in conda-forge's kubernetes-server"

var (
	kubernetesVersion = regexp.MustCompile(`(?m)^Kubernetes (v\S+)`)
	usage             = regexp.MustCompile(`(?m)^\s*(kube-apiserver) \[flags\]`)
)

// CheckBinary says whether Start could use the file. A bare name is
// looked up in PATH. It runs the file with --version and with --help.
func CheckBinary(binary string) error {
	path, _, err := find(binary)
	if err == nil {
		// The other servers of Kubernetes give the same version.
		_, err = process.Ask(path, "--help", usage, "kube-apiserver [flags]")
	}
	if err != nil {
		return fmt.Errorf("cannot use %q as kube-apiserver: %w; give --kube-apiserver that program\n%s", binary, err, WhereToGet)
	}
	return nil
}

func find(binary string) (path, release string, err error) {
	if path, err = process.Locate(binary); err == nil {
		release, err = process.Ask(path, "--version", kubernetesVersion, "Kubernetes v1")
	}
	return path, release, err
}

// CheckSettings refuses the settings that a real API server cannot follow.
func CheckSettings(settings scenarios.Cluster) error {
	var problems []error
	if settings.Endpoints == scenarios.EndpointsHealthy {
		problems = append(problems, errors.New("a real API server does not follow etcd's health checks, as cluster.endpoints: healthy asks; "+
			"add --set cluster.endpoints=all, or leave --kube-apiserver out"))
	}
	if settings.Auth {
		problems = append(problems, errors.New("a real API server cannot log in to etcd, as cluster.auth asks; add --set cluster.auth=false, or leave --kube-apiserver out"))
	}
	if settings.Provider() == "kms" {
		problems = append(problems, errors.New("a real API server needs a plugin for cluster.encryption: kms, and the run has none; "+
			"add --set cluster.encryption=aesgcm, or leave --kube-apiserver out"))
	}
	if events := settings.Events; events != nil && events.Compaction != settings.Compaction {
		interval := "off"
		if settings.Compaction > 0 {
			interval = units.FormatDuration(settings.Compaction)
		}
		problems = append(problems, fmt.Errorf("a real API server compacts both of its clusters at one interval; "+
			"add --set cluster.events.compaction=%s, or leave --kube-apiserver out", interval))
	}
	return errors.Join(problems...)
}
