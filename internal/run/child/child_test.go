package child

import (
	"bufio"
	"io"
	"os/exec"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestARunThatIgnoresSignalsIsKilled(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `trap "" INT QUIT; echo; exec sleep 600`)
	out, err := cmd.StdoutPipe()
	testutil.Must(t, err)
	testutil.Must(t, cmd.Start())
	bufio.NewScanner(out).Scan()
	(&Supervisor{Grace: time.Millisecond}).stop(cmd.Process, nil, time.Millisecond)
	_, _ = io.Copy(io.Discard, out)
	if err := cmd.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Errorf("it ended with %v", err)
	}
}
