package kind

import (
	"strings"
	"testing"
)

func TestOnlyTheRunsSignalsExcuseAnEnd(t *testing.T) {
	for _, c := range []struct {
		status           string
		byTerm, byKill   bool
		detail, ownWords string
	}{
		{"0", true, true, "SIGTERM", ""},
		{"143", true, true, "SIGTERM", ""},
		{"137", false, true, "SIGKILL", ""},
		{"2", false, false, "exit status 2: panic: no", "panic: no"},
		{"", false, false, "unknown", ""},
	} {
		detail, words := explainEnd(c.status, "serving\npanic: no\n")
		if endedBy("TERM", c.status) != c.byTerm || endedBy("KILL", c.status) != c.byKill || !strings.Contains(detail, c.detail) || words != c.ownWords {
			t.Errorf("%+v gives %q and %q", c, detail, words)
		}
	}
}
