package tuning

import (
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// parseFlags reads name=value pairs between spaces.
func parseFlags(text string) []scenarios.Flag {
	var flags []scenarios.Flag
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		flags = append(flags, scenarios.Flag{Name: name, Value: value})
	}
	return flags
}

func TestTranslate(t *testing.T) {
	for _, test := range []struct {
		minor       int
		given, want string
	}{
		{4, "snapshot-count=5 experimental-unheard-of=1", "--snapshot-count=5 --experimental-unheard-of=1"},
		{5, "compaction-batch-limit=9", "--experimental-compaction-batch-limit=9"},
		{6, "experimental-compaction-batch-limit=9", "--compaction-batch-limit=9"},
		{7, "experimental-compaction-batch-limit=9 compaction-batch-limit=9", "--compaction-batch-limit=9"},
		{4, "backend-bbolt-freelist-type=map", "--experimental-backend-bbolt-freelist-type=map"},
		{5, "experimental-backend-bbolt-freelist-type=map", "--backend-bbolt-freelist-type=map"},
		{
			5, "feature-gates=InitialCorruptCheck=true,LeaseCheckpoint=false,",
			"--experimental-initial-corrupt-check=true --experimental-enable-lease-checkpoint=false",
		},
		{
			7, "experimental-initial-corrupt-check=true feature-gates=PriorityRequest=true",
			"--feature-gates=InitialCorruptCheck=true,PriorityRequest=true",
		},
	} {
		flags, err := Translate(parseFlags(test.given), test.minor)
		if got := strings.Join(Arguments(flags), " "); err != nil || got != test.want {
			t.Errorf("for 3.%d, %s gives %s (%v), want %s", test.minor, test.given, got, err, test.want)
		}
	}
}

func TestTranslateDropsNothing(t *testing.T) {
	_, err := Translate(parseFlags("feature-gates=PriorityRequest=true"), 5)
	testutil.WantError(t, err, `etcd 3.5 has nothing like the feature gate "PriorityRequest"`)
	_, err = Translate(parseFlags("experimental-compaction-batch-limit=1 compaction-batch-limit=2"), 7)
	testutil.WantError(t, err, "remove one of them")
	_, err = Translate(parseFlags("experimental-initial-corrupt-check=true feature-gates=InitialCorruptCheck=false"), 7)
	testutil.WantError(t, err, `sets "InitialCorruptCheck" to both`)
}

func TestAMemberKeepsItsFlagsAcrossAChangeOfBinary(t *testing.T) {
	const old, gate = "experimental-initial-corrupt-check=true", "feature-gates=InitialCorruptCheck=true"
	flags := func(text string) []scenarios.Flag {
		name, value, given := strings.Cut(text, "=")
		if !given {
			return nil
		}
		return []scenarios.Flag{{Name: name, Value: value}}
	}
	for _, c := range []struct {
		has        string
		from, to   int
		roll, want string
	}{
		{old, 6, 7, "", "change it to " + gate},
		{old, 6, 7, gate, ""},
		{old, 5, 6, "", ""},
		{old, 7, 6, "", ""},
		{gate, 6, 7, "", ""},
		{gate, 5, 6, "", ""},
		{gate, 6, 5, "", "change it to " + old},
		{"experimental-compaction-batch-limit=10", 6, 7, "", "change it to compaction-batch-limit=10"},
		{"compaction-batch-limit=10", 6, 5, "", "change it to experimental-compaction-batch-limit=10"},
		{"backend-bbolt-freelist-type=map", 4, 5, "", "the flag experimental-backend-bbolt-freelist-type"},
		{"snapshot-count=10", 6, 7, "", ""},
	} {
		var line CommandLine
		if err := line.Start(c.from, flags(c.has)); err != nil {
			t.Fatal(err)
		}
		err := line.Start(c.to, flags(c.roll))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
