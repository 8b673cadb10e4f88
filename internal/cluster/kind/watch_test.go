package kind

import (
	"strings"
	"testing"
)

func TestOnlyTheRunsSignalsExcuseAnEnd(t *testing.T) {
	const quiet, panicked, deposed = "serving\n", "serving\npanic: no\ngoroutine 1\n", "leaderelection lost\nshutting down\n"
	for _, c := range []struct {
		status, log      string
		byTerm, byKill   bool
		detail, ownWords string
	}{
		{"0", quiet, true, true, "SIGTERM", ""},
		{"143", quiet, true, true, "SIGTERM", ""},
		{"137", quiet, false, true, "SIGKILL", ""},
		{"137", panicked, false, false, "panic: no", "panic: no"},
		{"2", panicked, false, false, "exit status 2: panic: no", "panic: no"},
		{"1", deposed, false, false, "exit status 1", "leaderelection lost"},
		{"", quiet, false, false, "unknown", ""},
	} {
		detail, words := explainEnd(c.status, c.log)
		if endedBy("TERM", c.status, c.log) != c.byTerm || endedBy("KILL", c.status, c.log) != c.byKill || !strings.Contains(detail, c.detail) || words != c.ownWords {
			t.Errorf("%+v gives %q and %q", c, detail, words)
		}
	}
}
