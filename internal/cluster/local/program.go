package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/version"
)

// program is what the members or the API servers run.
type program struct {
	// target is the kind of cluster, for history.Cluster.
	target string
	path   string
	// args come before etcd's flags.
	args []string
	// release is such as 3.5.17, and minor its 5.
	release string
	minor   int
	// needsTether is set if the kernel alone would let etcd outlive the harness.
	needsTether bool
}

// CheckBinary says whether Start could use the file as Config.Binary. A bare name
// is looked up in PATH. It runs the file with --version.
func CheckBinary(path string) error {
	_, err := stockProgram(path, "--etcd")
	return err
}

func findProgram(binary string) (program, error) {
	if binary != "" {
		return stockProgram(binary, "--etcd")
	}
	path, err := os.Executable()
	if err != nil {
		return program{}, fmt.Errorf("finding this program's own file: %w", err)
	}
	minor, err := minorOf(version.Version)
	return program{target: "embedded", path: path, args: []string{memberFlag}, release: version.Version, minor: minor, needsTether: !kernelKillsOrphans}, err
}

// stockProgram gets the command-line flag that names the binary, for its errors.
func stockProgram(binary, flag string) (_ program, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot use %q as etcd: %w; give %s the server binary of etcd 3.4 to 3.7", binary, err, flag)
		}
	}()
	path, err := locate(binary)
	if err != nil {
		return program{}, err
	}
	release, err := versionOf(path)
	if err != nil {
		return program{}, err
	}
	minor, err := minorOf(release)
	return program{target: "binary", path: path, release: release, minor: minor, needsTether: !kernelKillsOrphans || isScript(path)}, err
}

// WhereToGetAPIServer fits into a sentence.
const WhereToGetAPIServer = "kube-apiserver is among the server binaries at https://kubernetes.io/releases/download/, and in conda-forge's kubernetes-server"

var (
	kubernetesVersion = regexp.MustCompile(`(?m)^Kubernetes (v\S+)`)
	apiServerUsage    = regexp.MustCompile(`(?m)^\s*(kube-apiserver) \[flags\]`)
)

// CheckAPIServer says whether StartControlPlane could use the file. A bare name is
// looked up in PATH. It runs the file with --version and with --help.
func CheckAPIServer(binary string) error {
	prog, err := apiServerProgram(binary)
	if err == nil {
		// The other servers of Kubernetes give the same version.
		_, err = ask(prog.path, "--help", apiServerUsage, "kube-apiserver [flags]")
	}
	if err != nil {
		return fmt.Errorf("cannot use %q as kube-apiserver: %w; give --kube-apiserver that program\n%s", binary, err, WhereToGetAPIServer)
	}
	return nil
}

func apiServerProgram(binary string) (program, error) {
	path, err := locate(binary)
	if err != nil {
		return program{}, err
	}
	release, err := ask(path, "--version", kubernetesVersion, "Kubernetes v1")
	return program{path: path, release: release, needsTether: !kernelKillsOrphans || isScript(path)}, err
}

// locate gives the absolute path of an executable file.
func locate(binary string) (string, error) {
	if path, err := exec.LookPath(binary); err == nil {
		return filepath.Abs(path)
	}
	switch info, err := os.Stat(binary); {
	case errors.Is(err, os.ErrNotExist):
		return "", errors.New("there is no such file")
	case err != nil:
		return "", err
	case info.IsDir():
		return "", errors.New("it is a folder")
	case info.Mode()&0o111 == 0:
		return "", errors.New("it is not executable")
	}
	return filepath.Abs(binary)
}

var versionLine = regexp.MustCompile(`(?m)^etcd Version: (\S+)`)

func versionOf(path string) (string, error) {
	return ask(path, "--version", versionLine, "etcd Version")
}

// ask runs a program with one flag, and gives what the pattern captures of its answer.
// expected says in an error what that should have been.
func ask(path, flag string, pattern *regexp.Regexp, expected string) (string, error) {
	const limit, longestAnswer = 20 * time.Second, 1 << 18
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	out, in, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer func() { _ = out.Close() }()
	cmd := exec.CommandContext(ctx, path, flag)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(), in, in
	err = cmd.Start()
	_ = in.Close() // The child has its own copy.
	if err != nil {
		return "", err
	}
	// The file may be any program, such as one that never stops printing.
	_ = out.SetReadDeadline(time.Now().Add(limit))
	answer, err := io.ReadAll(io.LimitReader(out, longestAnswer))
	cancel()
	_ = cmd.Wait() // What it printed decides.
	if match := pattern.FindSubmatch(answer); match != nil {
		return string(match[1]), nil
	}
	if err != nil {
		return "", fmt.Errorf("it did not answer %s within %v", flag, limit)
	}
	_, first, _ := bufio.ScanLines(answer, true)
	return "", fmt.Errorf("it answers %s with %.80q, not with %q", flag, first, expected)
}

var supported = regexp.MustCompile(`^3\.(\d+)\.`)

// minorOf accepts releases after 3.7 too, so that etcd's own developers can test
// their builds.
func minorOf(release string) (int, error) {
	if match := supported.FindStringSubmatch(release); match != nil {
		if minor, err := strconv.Atoi(match[1]); err == nil && minor >= 4 {
			return minor, nil
		}
	}
	return 0, fmt.Errorf("it is version %.20q", release)
}

func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	var start [2]byte
	_, err = io.ReadFull(file, start[:])
	return err == nil && string(start[:]) == "#!"
}
