package dbfile

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestGeneratedDatabaseIsAsAsked(t *testing.T) {
	const mib = 1 << 20
	for _, r := range []Recipe{
		{mib, mib, 256}, {mib, mib, 1}, {mib, mib / 2, 10}, {8 * mib, 8 * mib, 32768}, {16 * mib, 16 * mib, 4096}, {16 * mib, 16 * mib, 16},
		{16 * mib, 16 * mib, 7000}, {16 * mib, 16 * mib, 11000}, {32 * mib, 16 * mib, 160}, {32 * mib, 2 * mib, 500}, {32 * mib, 30 * mib, 5000},
	} {
		t.Run(fmt.Sprint(r), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "db")
			_, err := generate(t.Context(), r, path)
			testutil.Must(t, err)
			f, err := OpenSnapshot(t.Context(), path)
			testutil.Must(t, err)
			defer f.Close()
			near := func(got, want int64) bool { return math.Abs(float64(got-want)) <= 0.03*float64(want)+64<<10 }
			// The last leaf is written anew with each batch, and its old copies stay free.
			leftOver := min(max(f.Size-r.Size, 0), 8*r.InUse/r.Keys)
			if f.Keys != r.Keys || f.Registry != r.Keys || !near(f.Size-leftOver, r.Size) || !near(f.InUse, r.InUse) {
				t.Errorf("got %+v, want %+v", f.Contents, r)
			}
		})
	}
}
