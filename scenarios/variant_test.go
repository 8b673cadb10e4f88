package scenarios

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/units"
)

const withVariants = `duration: 10s
description: plain
workloads: [{type: pod-churn}]
expect: [{metric: errors, min: 1}]
variants:
  fixed: {description: mended, set: [cluster.quota=1GiB, duration=20s], expect: [{metric: errors, max: 0}]}
  short: {set: duration=1s}
  broken: {set: [workloads.pods.rate=1]}
`

func TestVariantAppliesBeforeOverrides(t *testing.T) {
	file := tempFile(t, withVariants)
	s, err := LoadVariant(file, "fixed", "duration=30s", "expect.errors.max=5")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, []string{s.Variant, s.Description}, []string{"fixed", "mended"})
	wantEqual(t, s.Cluster.Quota, units.GiB)
	wantEqual(t, s.Duration, 30*time.Second)
	if len(s.Expect) != 1 || s.Expect[0].Min != nil || *s.Expect[0].Max != 5 {
		t.Errorf("%+v", s.Expect)
	}
	wantEqual(t, reload(t, s), s)

	wantEqual(t, mustLoad(t, file).Duration, 10*time.Second)
	picked := mustLoad(t, tempFile(t, withVariants+"variant: short\n"))
	wantEqual(t, picked.Duration, time.Second)
	wantEqual(t, len(picked.Expect), 1)
	wantEqual(t, Variants(file), []Variant{{"fixed", "mended"}, {"short", ""}, {"broken", ""}})
}

func TestBadVariants(t *testing.T) {
	file := tempFile(t, withVariants)
	for variant, says := range map[string]string{"fixd": `did you mean "fixed"`, "broken": `:8:18: the list has no item named "pods"`} {
		_, err := LoadVariant(file, variant)
		testutil.WantError(t, err, says)
	}
	_, err := LoadVariant("quickstart", "fixed")
	testutil.WantError(t, err, "has no variants")
	_, err = Load(file, "variant=fixed")
	testutil.WantError(t, err, "use --variant")
	_, err = Load(file, "variants.short.sets=x")
	testutil.WantError(t, err, `did you mean "set"`)
}
