package kind

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/crashlog"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/nodeshell"
)

// This file records the ends and starts of the static pods' processes. It asks the node
// and not the API, which is down when most of them happen.

// poll records what has changed since the last poll.
func (n *node) poll(ctx context.Context) error {
	n.mu.Lock()
	known, ask := map[*pod]container{}, []string{"ended"}
	for _, p := range n.pods {
		// The fault that keeps a member down records that itself.
		if p == n.etcd && n.down {
			continue
		}
		known[p] = p.current
		if p.current.runs() {
			ask = append(ask, p.current.pid)
		}
	}
	n.mu.Unlock()
	ended, err := n.queryShell.Run(ctx, ask...)
	for _, p := range n.pods {
		switch c, watched := known[p]; {
		case err != nil || !watched:
		case !c.runs():
			err = n.pollForStart(ctx, p)
		case slices.Contains(strings.Fields(ended), c.pid):
			err = n.noteEnd(ctx, p, c)
		}
	}
	return err
}

func (n *node) pollForStart(ctx context.Context, p *pod) error {
	born, err := n.newContainers(ctx, p)
	if err != nil {
		return err
	}
	for _, c := range born {
		if _, err := n.queryShell.Run(ctx, "exit_code", c.id); err == nil {
			// It began and ended between two polls.
			n.noteStart(p, c)
			if err := n.noteEnd(ctx, p, c); err != nil {
				return err
			}
		}
	}
	c, err := n.find(ctx, p)
	// The runtime may go on listing one that has ended.
	if c.runs() && !p.seen[c.id] {
		n.noteStart(p, c)
	}
	return err
}

func (n *node) noteStart(p *pod, c container) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p.current = c
	p.seen[c.id] = true
	if p == n.etcd {
		n.recordMember(history.MemberStarted, "")
	} else {
		n.record(n.rec.Now(), p, history.ComponentBack, "")
	}
}

var (
	// The controller manager and the scheduler log the first as they begin to lead, and
	// the second as they give up.
	beganToLead = regexp.MustCompile(`(?i)successfully acquired lease`)
	lostTheLock = regexp.MustCompile(`(?i)leaderelection lost`)
)

func (n *node) noteEnd(ctx context.Context, p *pod, c container) error {
	noticed := n.rec.Now()
	n.mu.Lock()
	planned := p.current != c || p == n.etcd && n.down
	if !planned {
		p.current = container{}
	}
	n.mu.Unlock()
	if planned {
		return nil
	}
	status, err := n.queryShell.Run(ctx, "patiently", "exit_code", c.id)
	if errors.Is(err, nodeshell.ErrUnreachable) {
		return err
	}
	if err != nil {
		status = ""
	}
	log := n.saveLog(ctx, p, c)
	if p == n.etcd {
		n.recordDeath(noticed, status, log)
		return nil
	}
	detail, _ := explainEnd(status, log)
	if p != n.apiServer && (beganToLead.MatchString(log) || lostTheLock.MatchString(log)) {
		n.record(noticed, p, history.ComponentDeposed, "")
	}
	n.record(noticed, p, history.ComponentExited, detail)
	return nil
}

func (n *node) recordDeath(noticed time.Duration, status, log string) {
	detail, reason := explainEnd(status, log)
	death := &history.MemberEvent{Time: noticed, Member: n.member, Change: history.MemberDied, Detail: detail}
	if reason != "" {
		death.CrashLog = &history.CrashLog{Line: reason, Log: filepath.Join(filepath.Base(n.logDir), n.etcd.logName+".log")}
	}
	n.rec.Append(death)
}

// pollLast also saves the logs of what still runs. A controller that has lost its lock
// can take minutes to exit.
func (n *node) pollLast(ctx context.Context) error {
	if err := n.poll(ctx); err != nil {
		return err
	}
	for _, p := range n.pods {
		if c := p.current; c.runs() && lostTheLock.MatchString(n.saveLog(ctx, p, c)) && p != n.etcd && p != n.apiServer {
			n.record(n.rec.Now(), p, history.ComponentDeposed, "")
		}
	}
	return nil
}

// recordUnwatched records that the counts of the node's components may be too low.
func (n *node) recordUnwatched(why error) {
	for _, p := range n.pods {
		if p != n.etcd {
			n.record(n.rec.Now(), p, history.ComponentUnseen, why.Error())
		}
	}
}

func (n *node) record(at time.Duration, p *pod, change history.ComponentChange, detail string) {
	n.rec.Append(&history.ComponentEvent{Time: at, Component: p.name, Node: n.name, Change: change, Detail: detail})
}

func (n *node) recordMember(change history.MemberChange, detail string) {
	n.rec.Append(&history.MemberEvent{Time: n.rec.Now(), Member: n.member, Change: change, Detail: detail})
}

// The exit statuses of a container after the run's signals. As its first process, etcd
// answers SIGTERM with 0.
const (
	killedStatus     = "137"
	terminatedStatus = "143"
	cleanStatus      = "0"
)

// endedBy says whether a signal explains an end. A shutdown may end just before a kill. A
// crash may be cut short by one, since a stopped shim takes only 64KiB of its stack traces.
func endedBy(signal, status, log string) bool {
	fits := status == cleanStatus || status == terminatedStatus || status == killedStatus && signal == "KILL"
	return fits && !crashlog.Fatal(strings.NewReader(log))
}

// explainEnd describes an end that the run did not cause. The status is empty if it is
// unknown, and there is a reason only if the process ended by its own doing.
func explainEnd(status, log string) (detail, reason string) {
	switch {
	case status == "":
		return "an unknown exit status", ""
	case crashlog.Fatal(strings.NewReader(log)):
	case status == killedStatus:
		return "SIGKILL, not from this run; the kubelet's probes may have failed, or memory run out", ""
	case status == cleanStatus || status == terminatedStatus:
		return "exit status " + status + ", as after a SIGTERM that was not from this run; the kubelet's probes may have failed", ""
	}
	reason = crashlog.Reason(strings.NewReader(log))
	return "exit status " + status + ": " + reason, reason
}
