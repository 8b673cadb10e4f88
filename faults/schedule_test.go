package faults

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestSchedule(t *testing.T) {
	specs := []Spec{
		{Name: "once", At: 6 * second},
		{Name: "often", At: 2 * second, For: second, Every: 4 * second},
		{Name: "rare", For: second, Every: math.MaxInt64},
	}
	var got []string
	for _, batch := range schedule(specs, 10*second) {
		line := batch[0].start.String()
		for _, r := range batch {
			line += fmt.Sprintf(" %s#%d", r.spec.Name, r.number)
		}
		got = append(got, line)
	}
	if got, want := strings.Join(got, ", "), "0s rare#0, 2s often#0, 6s once#0 often#1"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
