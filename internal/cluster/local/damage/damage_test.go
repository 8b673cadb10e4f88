package damage

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestWALDamageIsPlannedFirstAndSparesTheSource(t *testing.T) {
	const records, recordSize = 8, 16
	var segment []byte
	for range records {
		segment = append(binary.LittleEndian.AppendUint64(segment, 8), "an entry"...)
	}
	segment = append(segment, make([]byte, 2<<20)...)
	source := t.TempDir()
	testutil.Must(t, os.Mkdir(filepath.Join(source, "wal"), 0o700))
	testutil.WriteFile(t, filepath.Join(source, "wal", "0.wal"), string(segment))
	read := func(dir string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, "wal", "0.wal"))
		testutil.Must(t, err)
		return data
	}

	for _, how := range []control.Corruption{control.Garble, control.Drop} {
		dir := filepath.Join(t.TempDir(), "member")
		testutil.Must(t, Copy(source, dir))
		plan, err := WAL(dir, how, 1)
		testutil.Must(t, err)
		if !bytes.Equal(read(dir), segment) {
			t.Fatalf("%s: the copy differs before any damage is done", how)
		}
		testutil.Must(t, plan.Do())
		const spared = records / 4 * recordSize
		if damaged := read(dir); bytes.Equal(damaged, segment) || !bytes.HasPrefix(damaged, segment[:spared]) {
			t.Errorf("after %q, the WAL starts with %q", plan.Detail, damaged[:records*recordSize])
		}
	}
	if !bytes.Equal(read(source), segment) {
		t.Error("the source has changed")
	}
	_, err := WAL(t.TempDir(), control.Drop, 1)
	testutil.WantError(t, err, "it has no WAL")
}
