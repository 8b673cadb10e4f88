package inject

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func TestSchedule(t *testing.T) {
	faults := []*Fault{
		{Name: "once", Rounds: 1, At: 6 * time.Second},
		{Name: "often", Rounds: 2, At: 2 * time.Second, For: time.Second, Every: 4 * time.Second},
		{Name: "rare", Rounds: 1, For: time.Second, Every: math.MaxInt64},
	}
	var got []string
	for _, batch := range schedule(faults) {
		line := batch[0].start.String()
		for _, r := range batch {
			line += fmt.Sprintf(" %s#%d", r.Fault.Name, r.number)
		}
		got = append(got, line)
	}
	if got, want := strings.Join(got, ", "), "0s rare#0, 2s often#0, 6s once#0 often#1"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWorkOnSeveralMembersIsCutShortOnlyIfNothingElseFailed(t *testing.T) {
	for other, want := range map[error]bool{nil: true, ErrCutShort: true, errors.ErrUnsupported: false} {
		err := ForEach([]string{"m0", "m1"}, func(i int, _ string) error { return []error{ErrCutShort, other}[i] })
		if errors.Is(err, ErrCutShort) != want {
			t.Errorf("beside %v, the error is %v", other, err)
		}
	}
}
