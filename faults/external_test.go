package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

func TestExternalCommands(t *testing.T) {
	for name, test := range map[string]struct {
		settings              external
		member                inject.Selector
		log, failure, runFail string
	}{
		"a window only": {},
		"all three": {
			settings: external{Start: `say start $ETCDBENCH_FAULT $ETCDBENCH_MEMBERS`, Confirm: "say confirm", Stop: "say stop"},
			member:   inject.Selector{"m0", "m2"}, log: "start mine m0 m2\nconfirm\nstop\n",
		},
		"start fails":     {settings: external{Start: "echo no such disk >&2; exit 3", Stop: "say stop"}, log: "stop\n", failure: "exit status 3: no such disk"},
		"start hangs":     {settings: external{Start: "sleep 600; say late", Timeout: 100 * time.Millisecond}, failure: "did not end in time"},
		"never confirmed": {settings: external{Confirm: "false", Stop: "say stop"}, log: "stop\n", failure: "the confirm command failed"},
		"stop fails":      {settings: external{Stop: "false"}, failure: "could not be undone", runFail: "the stop command failed"},
	} {
		t.Run(name, func(t *testing.T) {
			log, s := filepath.Join(t.TempDir(), "log"), test.settings
			for _, line := range []*string{&s.Start, &s.Confirm, &s.Stop} {
				if *line != "" {
					*line = fmt.Sprintf(`say() { echo "$@" >>%q; }; %s`, log, *line)
				}
			}
			if s.Timeout == 0 {
				s.Timeout = time.Minute
			}
			spec := Spec{Type: "external", Name: "mine", Member: test.member, For: 500 * time.Millisecond, Settings: &s}
			if needsLeave := spec.Needs() == control.CanRunCommands; needsLeave == (test.settings == external{}) {
				t.Errorf("it needs %b", spec.Needs())
			}
			records, err := playOnce(t, &fakeCluster{began: time.Now()}, spec)
			wantFailure(t, records, test.failure)
			if (err != nil) != (test.runFail != "") || err != nil && !strings.Contains(err.Error(), test.runFail) {
				t.Errorf("Run returned %v", err)
			}
			if got, _ := os.ReadFile(log); string(got) != test.log {
				t.Errorf("the commands said %q, want %q", got, test.log)
			}
		})
	}
}
