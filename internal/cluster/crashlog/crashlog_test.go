package crashlog

import (
	"strings"
	"testing"
)

func TestReason(t *testing.T) {
	const chatter = `{"level":"info","msg":"all is well"}` + "\n"
	for name, test := range map[string]struct{ log, want string }{
		"no log":    {"", ""},
		"last line": {chatter + "out of luck\n\n", "out of luck"},
		"usage":     {"flag provided but not defined: -x\nUsage:\n  etcd [flags]\n", "flag provided but not defined: -x"},
		"fatal": {
			`{"level":"warn","msg":"server error","error":"old"}` + "\n" + `{"level":"fatal","msg":"failed to commit tx","error":"no space"}` + "\n" + chatter,
			"failed to commit tx: no space",
		},
		"go panic":            {chatter + "panic: oh no\n\ngoroutine 1 [running]:\nmain.main()\n", "panic: oh no"},
		"console":             {"10:00\tfatal\tetcd.go:1\tbroken\nmain.main\n", "10:00 fatal etcd.go:1 broken"},
		"signal":              {`{"level":"info","msg":"received signal; shutting down","signal":"terminated"}` + "\n" + chatter, "received signal; shutting down: terminated"},
		"long line":           {strings.Repeat("x", 1<<20) + "\nfatal error: out of memory", "fatal error: out of memory"},
		"long why":            {strings.Repeat("x", 600), strings.Repeat("x", 500) + "..."},
		"kubernetes":          {"E0102 10:00:00.0 7 a.go:1] minor\nF0102 10:00:01.0 7 hooks.go:2] hook failed\ngoroutine 1\n", "F0102 10:00:01.0 7 hooks.go:2] hook failed"},
		"kubernetes' options": {`E0102 10:00:00.0 7 run.go:7] "command failed" err="bad"` + "\nI0102 bye\n", `E0102 10:00:00.0 7 run.go:7] "command failed" err="bad"`},
		"escapes":             {"invalid value \x1b[2J", "invalid value  [2J"},
	} {
		if got := Reason(strings.NewReader(test.log)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
