// Package etcdbin finds the etcd that the members of a local cluster run, and its version.
//
// That is a stock binary, which is asked for its version and trusted no further, or the
// etcd that is linked into this program. For the latter the program starts itself again
// with a hidden first argument, which ServeIfMember answers by becoming etcd. Either way
// a member is a process of its own with etcd's own command line.
package etcdbin

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"

	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local/process"
)

// Program is an etcd that members can run.
type Program struct {
	// Target is the kind of cluster, for history.Cluster.
	Target string
	Path   string
	// Args come before etcd's flags.
	Args []string
	// Release is such as 3.5.17, and Minor its 5.
	Release string
	Minor   int
}

// Check says whether the file is an etcd that members can run.
func Check(path string) error {
	_, err := stock(path, "--etcd")
	return err
}

// Find gives the stock binary, or without one the embedded etcd. A bare name is looked up
// in PATH. flag is the one by which the user named it, for the error.
func Find(binary, flag string) (Program, error) {
	if binary != "" {
		return stock(binary, flag)
	}
	path, err := os.Executable()
	if err != nil {
		return Program{}, fmt.Errorf("finding this program's own file: %w", err)
	}
	minor, err := MinorOf(version.Version)
	return Program{Target: history.TargetEmbedded, Path: path, Args: []string{memberFlag}, Release: version.Version, Minor: minor}, err
}

// stock runs the file with --version.
func stock(binary, flag string) (_ Program, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot use %q as etcd: %w; give %s the server binary of etcd 3.4 to 3.7", binary, err, flag)
		}
	}()
	path, err := process.Locate(binary)
	if err != nil {
		return Program{}, err
	}
	release, err := process.Ask(path, "--version", versionLine, "etcd Version")
	if err != nil {
		return Program{}, err
	}
	minor, err := MinorOf(release)
	return Program{Target: history.TargetBinary, Path: path, Release: release, Minor: minor}, err
}

var versionLine = regexp.MustCompile(`(?m)^etcd Version: (\S+)`)

var supported = regexp.MustCompile(`^3\.(\d+)\.`)

// MinorOf accepts releases after 3.7 too, so that etcd's own developers can test
// their builds.
func MinorOf(release string) (int, error) {
	if match := supported.FindStringSubmatch(release); match != nil {
		if minor, err := strconv.Atoi(match[1]); err == nil && minor >= 4 {
			return minor, nil
		}
	}
	return 0, fmt.Errorf("it is version %.20q", release)
}

// memberFlag is the first argument of a member. It looks like a flag so that a
// test binary without ServeIfMember refuses it, and does not run its tests again.
const memberFlag = "--etcd-member"

// ServeIfMember runs etcd and never returns, if this process was started as a
// member. Otherwise it returns at once. main and TestMain must call it first.
func ServeIfMember() {
	if len(os.Args) < 2 || os.Args[1] != memberFlag {
		return
	}
	// etcdmain is etcd's own flag parser in front of embed.StartEtcd, so every
	// flag means just what it does to a stock binary.
	os.Args = slices.Delete(os.Args, 1, 2)
	etcdmain.Main(os.Args)
	os.Exit(0)
}
