package hunt

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"

	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
)

// Embedded is the word for the embedded release, in place of a path.
const Embedded = "embedded"

var releaseLine = regexp.MustCompile(`(?m)^etcd Version: (\S+)`)

// FindEtcd takes a path, a name in PATH, or Embedded.
func FindEtcd(binary string) (etcd Etcd, err error) {
	if binary == Embedded {
		return Etcd{Release: etcdversion.Version}, nil
	}
	if err := etcdbin.Check(binary); err != nil {
		return etcd, err
	}
	if path, err := exec.LookPath(binary); err == nil {
		binary = path
	}
	if etcd.Path, err = filepath.Abs(binary); err != nil {
		return etcd, err
	}
	answer, err := exec.Command(etcd.Path, "--version").CombinedOutput()
	match := releaseLine.FindSubmatch(answer)
	if match == nil {
		return etcd, errors.Join(fmt.Errorf("%s does not say which release it is", binary), err)
	}
	etcd.Release = string(match[1])
	return etcd, nil
}
