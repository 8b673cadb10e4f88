package kind

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// The tests here need no engine. Those on real nodes are in internal/endtoend.

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func scenario(t *testing.T, overrides ...string) *scenarios.Scenario {
	t.Helper()
	s, err := scenarios.Load(fileWith(t, "{duration: 10m, workloads: [{type: pod-churn, name: pods}, {type: event-storm}]}"), overrides...)
	testutil.Must(t, err)
	return s
}

// memory is a Recorder for one goroutine.
type memory struct{ records []history.Record }

func (*memory) Now() time.Duration        { return 0 }
func (m *memory) Append(r history.Record) { m.records = append(m.records, r) }
