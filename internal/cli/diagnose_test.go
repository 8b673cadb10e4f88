package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// diagnosed watches for two seconds, and expects exactly the given findings.
func diagnosed(t *testing.T, flags []string, want ...string) (d results.Diagnosis, notices string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := execute(append([]string{"diagnose", "--for=2s", "--json"}, flags...), &stdout, &stderr)
	err := json.Unmarshal(stdout.Bytes(), &d)
	wantCode := min(len(d.Findings), exitFail)
	if wantCode == 0 && !d.DisksSeen {
		wantCode = exitInconclusive
	}
	if err != nil || code != wantCode {
		t.Fatalf("the exit code is %d:\n%s%s", code, &stdout, &stderr)
	}
	// A busy machine may truly starve a member.
	findings := slices.DeleteFunc(slices.Clone(d.Findings), func(f results.Finding) bool { return f.ID == "cpu-starved" })
	if !slices.EqualFunc(findings, want, func(f results.Finding, id string) bool { return string(f.ID) == id }) {
		t.Fatalf("want %q, got:\n%s", want, &stdout)
	}
	for _, n := range d.Notices {
		notices += n.ID + ": " + n.Summary + "\n"
	}
	return d, notices
}

func TestDiagnoseFollowsAClusterDownhill(t *testing.T) {
	h := startHost(t, 3, intercept(func(_ context.Context, request any) error {
		switch request.(type) {
		case *pb.StatusRequest, *pb.MemberListRequest, *grpc_health_v1.HealthCheckRequest:
		default:
			t.Errorf("diagnose sent a %T", request)
		}
		return nil
	}))
	d, notices := diagnosed(t, []string{h.flag()})
	if !d.DisksSeen {
		t.Error("the disks were not seen")
	}
	wantText(t, notices, "not-judged: Not judged: slow-disk, since there were too few syncs on m0, m1 and m2")

	// A leader that stops hands over, so the others never lack one.
	h.stops[2]()
	d, notices = diagnosed(t, []string{h.flag()}, "member-down")
	wantText(t, notices, "no-answer: "+h.endpoints[2])
	if d.Findings[0].Members != "m2" {
		t.Errorf("it names %s", d.Findings[0].Members)
	}

	h.stops[1]()
	awaitLeaderless(t, h)
	diagnosed(t, []string{h.flag()}, "quorum-lost")
	_, notices = diagnosed(t, []string{"--endpoints=" + h.endpoints[0]}, "quorum-lost")
	wantText(t, notices, "Only 1 of the cluster's 3 members")
}

func awaitLeaderless(t *testing.T, h *host) {
	t.Helper()
	for {
		status, err := h.owner.Status(t.Context(), h.endpoints[0])
		if testutil.Must(t, err); status.Leader == 0 {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestDiagnoseWithoutTheQuorumToLogIn(t *testing.T) {
	h := startHost(t, 2)
	h.requireLogin(t)
	h.stops[1]()
	awaitLeaderless(t, h)
	_, notices := diagnosed(t, []string{h.flag(), "--user=root:root"}, "quorum-lost")
	wantText(t, notices, "the login failed")
}

func TestDiagnoseAFullDatabase(t *testing.T) {
	h := startHost(t, 1, func(c *embed.Config) { c.QuotaBackendBytes = 2 << 20 })
	for err := error(nil); err == nil; {
		_, err = h.owner.Put(t.Context(), "key", strings.Repeat("x", 200<<10))
	}
	d, _ := diagnosed(t, []string{h.flag()}, "quota-exceeded")
	wantText(t, d.Findings[0].Summary+d.Findings[0].Remedy, "2MiB", "disarm")
}

func TestDiagnoseSaysWhatItMayNotRead(t *testing.T) {
	h := startHost(t, 1, withoutStatus)
	h.requireLogin(t)
	_, notices := diagnosed(t, []string{h.flag(), "--user=reader:" + guestPassword})
	wantText(t, notices, "no-status", "permission denied", "tells of alarms")

	var stderr bytes.Buffer
	if code := execute([]string{"diagnose", h.flag(), "--user=reader:wrong"}, io.Discard, &stderr); code != exitInconclusive {
		t.Errorf("a wrong password exits %d", code)
	}
	wantText(t, stderr.String(), "password")
}

func TestDiagnoseDoesNotPassDisksThatItCannotSee(t *testing.T) {
	flag := startHost(t, 1, withoutMetrics(t)).flag()
	d, notices := diagnosed(t, []string{flag})
	wantText(t, notices, "no-metrics")
	isDisk := func(f results.UnjudgedFinding) bool { return f.ID == "slow-disk" }
	if d.DisksSeen || !slices.ContainsFunc(d.UnjudgedFindings, isDisk) {
		t.Errorf("the disk passes for seen: %+v", d)
	}

	var stdout, stderr bytes.Buffer
	if code := execute([]string{"diagnose", "--for=1s", flag}, &stdout, &stderr); code != exitInconclusive {
		t.Errorf("it exits %d", code)
	}
	wantText(t, stdout.String(), "INCONCLUSIVE", "slow-disk")
	wantText(t, stderr.String(), "--metrics-urls")
}

func TestDiagnoseRefusals(t *testing.T) {
	nowhere := "--endpoints=" + unusedAddress(t)
	for _, c := range []struct {
		flags []string
		code  int
		says  string
	}{
		{nil, exitUsage, "needs --endpoints"},
		{[]string{nowhere, "--for=0s"}, exitUsage, "from 1s to 1h"},
		{[]string{nowhere, "--for=60"}, exitUsage, "missing unit"},
		{[]string{nowhere}, exitInconclusive, "cannot be reached"},
	} {
		var stdout, stderr bytes.Buffer
		if code := execute(append([]string{"diagnose"}, c.flags...), &stdout, &stderr); code != c.code || stdout.Len() > 0 {
			t.Errorf("%q exits %d and prints %q", c.flags, code, &stdout)
		}
		wantText(t, stderr.String(), c.says)
	}
}

func TestDiagnoseRefusesTwoClusters(t *testing.T) {
	var stderr bytes.Buffer
	if code := execute([]string{"diagnose", startHost(t, 1).flag(), startHost(t, 1).flag()}, io.Discard, &stderr); code != exitUsage {
		t.Errorf("it exits %d", code)
	}
	wantText(t, stderr.String(), "different clusters")
}

func TestInterruptedDiagnoseGivesWhatItHas(t *testing.T) {
	cmd := command(t, "diagnose", startHost(t, 1).flag(), "--for=1h")
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	progress, err := cmd.StderrPipe()
	testutil.Must(t, err)
	testutil.Must(t, cmd.Start())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.HasPrefix(lines.Text(), "watched for"); {
		t.Log(lines.Text())
	}
	testutil.Must(t, cmd.Process.Signal(os.Interrupt))
	if code := exitCode(cmd.Wait()); code > exitFail {
		t.Errorf("it exits %d", code)
	}
	wantText(t, stdout.String(), "on 1 member", "interrupted")
}
