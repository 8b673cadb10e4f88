package agent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

const playMember = "--play-member"

func TestMain(m *testing.M) {
	RunIfAsked()
	if len(os.Args) == 3 && os.Args[1] == playMember {
		// It syncs its WAL for each line, and says how that went.
		wal, _ := os.Create(os.Args[2])
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(wal.Sync())
		}
		return
	}
	m.Run()
}

type process struct {
	stdio
	cmd *exec.Cmd
}

func start(t *testing.T, args ...string) process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	input, err := cmd.StdinPipe()
	testutil.Must(t, err)
	output, err := cmd.StdoutPipe()
	testutil.Must(t, err)
	testutil.Must(t, cmd.Start())
	return process{stdio{output, input}, cmd}
}

func startMember(t *testing.T, plan Plan) process {
	t.Helper()
	wal := filepath.Join(plan.DataDir, "member", "wal")
	testutil.Must(t, os.MkdirAll(wal, 0o700))
	return start(t, JoinFlag, plan.Socket, os.Args[0], playMember, filepath.Join(wal, "0.wal"))
}

func (p process) beginSync(t *testing.T) {
	t.Helper()
	_, err := io.WriteString(p, "\n")
	testutil.Must(t, err)
}

func (p process) awaitSync(t *testing.T) {
	t.Helper()
	if answer, err := bufio.NewReader(p).ReadString('\n'); answer != "<nil>\n" {
		t.Fatalf("the sync ended with %q (%v)", answer, err)
	}
}

func newPlan(t *testing.T) Plan {
	t.Helper()
	if err := volume.Check(); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	return Plan{DataDir: dir, Socket: filepath.Join(dir, "s"), Rules: []control.DiskRule{{WAL: true, Stall: true}}}
}

func TestAMemberIsHeldAndIsServedAfterTheRunHasGone(t *testing.T) {
	plan, ctx, server := newPlan(t), t.Context(), start(t, ServeFlag)
	c := NewClient(server)
	testutil.Must(t, c.Begin(ctx, plan))
	if err := c.Attached(ctx); err == nil || errors.Is(err, ErrGone) {
		t.Errorf("with no member, Attached gives %v", err)
	}
	member := startMember(t, plan)
	member.beginSync(t)
	member.awaitSync(t)
	testutil.Must(t, c.Attached(ctx))

	hold := func() control.ActiveDiskRule {
		rule, err := c.Apply(plan.Rules[0], 1)
		testutil.Must(t, err)
		member.beginSync(t)
		testutil.Eventually(t, "the rule holds the sync", func() bool { return rule.Tally().Hit > 0 })
		return rule
	}
	testutil.Must(t, hold().Lift())
	member.awaitSync(t)

	hold()
	testutil.Must(t, c.Close())
	member.awaitSync(t)
	member.beginSync(t)
	member.awaitSync(t)
	testutil.Must(t, errors.Join(member.Close(), member.cmd.Wait(), server.cmd.Wait()))
	if err := c.Attached(ctx); !errors.Is(err, ErrGone) {
		t.Errorf("after its end, Attached gives %v", err)
	}
}

func TestAMemberStartsWithNoAgent(t *testing.T) {
	member := startMember(t, newPlan(t))
	member.beginSync(t)
	member.awaitSync(t)
	testutil.Must(t, errors.Join(member.Close(), member.cmd.Wait()))
}
