package tuning

import (
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/scenarios"
)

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
