package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/nodeshell"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/scenarios"
)

// A pod is one of kubeadm's static pods, through all its containers.
type pod struct {
	name history.Component
	// logName is that of its log in the result directory.
	logName string
	// flags are read only for etcd and the API server.
	flags []scenarios.Flag
	// current is zero while none is known to run.
	current container
	// seen has the IDs of all that are accounted for. Only the node's watcher uses it.
	seen map[string]bool
}

// A container is one life of a pod's process. Its pid is as the node numbers it.
type container struct{ id, pid, log string }

func (c container) runs() bool { return c.id != "" }

// podUID is taken from the log's path, which is /var/log/pods/NAMESPACE_POD_UID/NAME/N.log.
func (c container) podUID() types.UID {
	dir := path.Dir(path.Dir(c.log))
	return types.UID(dir[strings.LastIndexByte(dir, '_')+1:])
}

// podPoll is how often a node is asked about its processes.
const podPoll = 200 * time.Millisecond

// find gives the pod's container, which is zero if none runs.
func (n *node) find(ctx context.Context, p *pod) (container, error) {
	line, err := n.queryShell.Run(ctx, "running", string(p.name))
	// One that has just ended has no process.
	if fields := strings.Fields(line); len(fields) == 3 && fields[1] != "0" {
		return container{fields[0], fields[1], fields[2]}, nil
	}
	return container{}, err
}

// newContainers gives the containers that have started and are not accounted for, without their processes.
func (n *node) newContainers(ctx context.Context, p *pod) (found []container, err error) {
	logs, err := n.queryShell.Run(ctx, "born", string(p.name))
	for log := range strings.FieldsSeq(logs) {
		if id := strings.TrimSuffix(log[strings.LastIndexByte(log, '-')+1:], ".log"); !p.seen[id] {
			found = append(found, container{id: id, log: log})
		}
	}
	return found, err
}

// track starts the count of a pod's containers with the one that runs.
func (n *node) track(ctx context.Context, p *pod) (err error) {
	if p.current, err = n.await(ctx, p); err != nil {
		return err
	}
	earlier, err := n.newContainers(ctx, p)
	p.seen = map[string]bool{p.current.id: true}
	for _, c := range earlier {
		p.seen[c.id] = true
	}
	return err
}

// await waits until the pod has a container that runs.
func (n *node) await(ctx context.Context, p *pod) (container, error) {
	for {
		if c, err := n.find(ctx, p); err != nil || c.runs() {
			return c, err
		}
		if !sleep.For(ctx, podPoll) {
			return container{}, fmt.Errorf("the kubelet has not started %s: %w", p.name, context.Cause(ctx))
		}
	}
}

func (n *node) readFlags(ctx context.Context, p *pod) error {
	for {
		c, err := n.await(ctx, p)
		if err != nil {
			return err
		}
		// A pod that an earlier run has just put back may end at any moment.
		line, err := n.queryShell.Run(ctx, "command_line", c.pid)
		if errors.Is(err, nodeshell.ErrUnreachable) {
			return err
		}
		for argument := range strings.SplitSeq(line, "\n") {
			if flag, is := strings.CutPrefix(argument, "--"); is {
				name, value, _ := strings.Cut(flag, "=")
				p.flags = append(p.flags, scenarios.Flag{Name: name, Value: value})
			}
		}
		if p.flags != nil {
			return nil
		}
	}
}

// checkApplied says which of the flags did not reach the pod, if any.
func (p *pod) checkApplied(asked []scenarios.Flag) error {
	for _, flag := range asked {
		want, _ := tuning.LookUp(asked, flag.Name)
		if got, _ := tuning.LookUp(p.flags, flag.Name); got != want {
			return fmt.Errorf("%s runs with --%s=%q, and the scenario asks for %q; take the flag out of the cluster file's patches", p.name, flag.Name, got, want)
		}
	}
	return nil
}

func (p *pod) duration(flag string, byDefault time.Duration) time.Duration {
	text, _ := tuning.LookUp(p.flags, flag)
	if d, err := time.ParseDuration(text); err == nil {
		return d
	}
	return byDefault
}

// saveLog appends a container's log to the pod's in the result directory, and gives it. A
// log that cannot be had or saved changes no verdict, and says so in its place.
func (n *node) saveLog(ctx context.Context, p *pod, c container) string {
	text, err := n.queryShell.Run(ctx, "log", c.log)
	saved := text
	if err != nil {
		saved = "etcdbench could not read this container's log: " + err.Error()
	}
	if file, err := os.OpenFile(filepath.Join(n.logDir, p.logName+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err == nil {
		fmt.Fprintln(file, saved)
		_ = file.Close()
	}
	return text
}
