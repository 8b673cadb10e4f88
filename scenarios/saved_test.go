package scenarios

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/units"
)

// TestMain makes the property tests repeat, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// reload loads what Marshal writes, in a directory that does not exist.
func reload(t rapid.TB, s *Scenario) *Scenario {
	t.Helper()
	data, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	again, err := load(string(data), &yamltree.Source{Name: "again.yaml", Dir: "nowhere"}, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	return again
}

const frozenFile = "../testdata/scenarios/v1.yaml"

func TestVersion1KeepsItsMeaning(t *testing.T) {
	s := mustLoad(t, frozenFile)
	data, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "testdata/v1-resolved.golden", string(data))
	wantEqual(t, reload(t, s), s)

	// The golden file shows text, which a bound in the wrong unit would get through.
	var bounds []float64
	for _, e := range s.Expect {
		for _, bound := range []*float64{e.Min, e.Max} {
			if bound != nil {
				bounds = append(bounds, *bound)
			}
		}
	}
	wantEqual(t, bounds, []float64{0.001, 2.5, 1 << 30, 0.01, 100, 1})
}

func TestMarshalRefusesABrokenScenario(t *testing.T) {
	s := mustLoad(t, plainFile)
	s.Duration = time.Second
	_, err := s.Marshal()
	testutil.WantError(t, err, "after the run ends")
}

// prose draws text that a careless writer of YAML would get wrong.
var prose = rapid.OneOf(
	rapid.StringOf(rapid.Rune().Filter(func(r rune) bool { return !unicode.IsControl(r) && r != '/' })),
	rapid.StringOf(rapid.RuneFrom([]rune("a0 \n\t:#-?&*!|>'\"%@`\\[]{},._\u2028\ufeff"))),
	rapid.StringMatching(`[0-9][0-9_.exob-]{0,5}`),
	rapid.SampledFrom([]string{"null", "~", "No", "<<", ".inf", "1_000", "0_x0", "2026-01-31", "--- a"}),
)

func TestTextSurvivesMarshal(t *testing.T) {
	s := mustLoad(t, plainFile)
	rapid.Check(t, func(t *rapid.T) {
		s.Description = prose.Draw(t, "description")
		s.Cluster.Flags = []Flag{{Name: "metrics", Value: prose.Draw(t, "flag")}}
		if diff := cmp.Diff(s, reload(t, s), allFields); diff != "" {
			t.Fatal(diff)
		}
		data, _ := s.Marshal()
		var other struct{ Description string }
		if err := yaml.Unmarshal(data, &other); err != nil || other.Description != s.Description {
			t.Fatalf("another reader gets %q, %v", other.Description, err)
		}
	})
}

func TestValuesSurviveMarshal(t *testing.T) {
	duration := func(low, high time.Duration) *rapid.Generator[string] {
		return rapid.Map(rapid.Int64Range(int64(low), int64(high)), func(n int64) string { return time.Duration(n).String() })
	}
	number := func(low, high float64) *rapid.Generator[string] {
		return rapid.Map(rapid.Float64Range(low, high), func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) })
	}
	whole := func(low, high int) *rapid.Generator[string] {
		return rapid.Map(rapid.IntRange(low, high), strconv.Itoa)
	}
	rate := number(0.001, 1000)
	pace := rapid.OneOf(rate, rapid.Custom(func(t *rapid.T) string {
		return rate.Draw(t, "from") + ".." + rate.Draw(t, "to")
	}), rapid.Custom(func(t *rapid.T) string {
		point := fmt.Sprintf("[%s, %s],", duration(0, time.Second).Draw(t, "at"), rate.Draw(t, "rate"))
		return "{points: [" + strings.Repeat(point, rapid.IntRange(1, 30).Draw(t, "points")) + "]}"
	}))
	bounds := map[results.Unit]*rapid.Generator[string]{
		results.Seconds: duration(0, 1000*time.Hour), results.Bytes: whole(0, 1<<50), results.Count: whole(0, 1e15),
		results.Ratio: number(0, 1), results.PerSecond: number(0, 1e9), results.BytesPerSecond: whole(0, 1<<40),
	}
	rapid.Check(t, func(t *rapid.T) {
		metric := rapid.SampledFrom(results.Catalog()).Draw(t, "metric")
		overrides := []string{
			"seed=" + strconv.FormatUint(rapid.Uint64().Draw(t, "seed"), 10),
			"duration=" + duration(time.Minute, 720*time.Hour).Draw(t, "duration"),
			"cluster.quota=" + whole(int(units.MiB), 1<<40).Draw(t, "quota"),
			"cluster.compaction=" + rapid.OneOf(rapid.Just("0"), duration(time.Second, time.Hour)).Draw(t, "compaction"),
			"cluster.failover-delay=" + duration(0, time.Hour).Draw(t, "delay"),
			"workloads.0.rate=" + pace.Draw(t, "pace"),
			"faults.0.for=" + duration(1, time.Second).Draw(t, "for"),
			fmt.Sprintf("expect.0={metric: %s, max: %s}", metric.Name, bounds[metric.Unit].Draw(t, "bound")),
		}
		if metric.NeedsFault {
			overrides = append(overrides, "expect.0.during=kill")
		}
		s, err := Load(plainFile, overrides...)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(s, reload(t, s), allFields); diff != "" {
			t.Fatal(diff)
		}
	})
}
